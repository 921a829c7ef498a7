"""Talks to an A2A agent through the official SDK. Importing this module is slow."""

from collections.abc import Sequence

import httpx
from a2a.client import ClientConfig, create_client
from a2a.helpers import get_artifact_text, get_message_text, new_text_message
from a2a.types import Role, SendMessageRequest, StreamResponse, TaskState

from folkmoot.domain.base import Json
from folkmoot.llm.endpoint_config import EndpointConfig
from folkmoot.llm.faults import CallError
from folkmoot.llm.tls import tls_context

_ANSWERED = (TaskState.TASK_STATE_COMPLETED, TaskState.TASK_STATE_INPUT_REQUIRED)


class BotClient:
    """A client of one agent. An A2A agent keeps a conversation itself, under its context id."""

    def __init__(self, config: EndpointConfig, headers: dict[str, str]) -> None:
        key = {"Authorization": f"Bearer {config.api_key}"} if config.api_key else {}
        self._url = config.base_url
        self._http = httpx.AsyncClient(
            headers=headers | key, timeout=config.timeout, verify=tls_context()
        )

    async def reply(self, messages: Sequence[Json], conversation: str) -> str:
        """Send the newest message. All are in its metadata, for an agent that keeps none."""
        newest = messages[-1]["content"]
        message = new_text_message(newest, context_id=conversation, role=Role.ROLE_USER)
        message.metadata.update({"history": list(messages)})
        config = ClientConfig(
            streaming=False,
            httpx_client=self._http,
            supported_protocol_bindings=["JSONRPC", "HTTP+JSON"],
        )
        try:
            client = await create_client(self._url, config)
            responses = [
                each async for each in client.send_message(SendMessageRequest(message=message))
            ]
        except Exception as error:
            raise CallError(0, str(error) or type(error).__name__) from None
        return _words(responses[-1]) if responses else ""

    async def aclose(self) -> None:
        await self._http.aclose()


def _words(response: StreamResponse) -> str:
    if response.HasField("message"):
        return get_message_text(response.message)
    task = response.task
    remark = get_message_text(task.status.message)
    if task.status.state not in _ANSWERED:
        raise CallError(
            0, f"its task is in the state {TaskState.Name(task.status.state)}. {remark}"
        )
    texts = [*map(get_artifact_text, task.artifacts), remark]
    return "\n".join(dict.fromkeys(filter(None, texts)))
