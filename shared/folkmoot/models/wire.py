"""One HTTP request through the openai SDK. Importing this module is slow."""

import time
from collections.abc import Mapping

import httpx2
import openai

from folkmoot.models.faults import CallError, from_response
from folkmoot.models.targets import Target


class Wire:
    """The connections to one endpoint."""

    def __init__(self, target: Target) -> None:
        limits = httpx2.Limits(max_connections=10_000, keepalive_expiry=30)
        self._sdk = openai.AsyncOpenAI(
            base_url=target.base_url,
            api_key=target.api_key or "none",
            max_retries=0,
            timeout=httpx2.Timeout(target.timeout, connect=3),
            http_client=openai.DefaultAioHttpClient(limits=limits),
        )

    async def send(self, path: str, body: bytes | None) -> tuple[bytes, Mapping[str, str]]:
        """POST `body`, or GET without one. Return the content and headers of a success."""
        try:
            if body is None:
                reply = await self._sdk.get(path, cast_to=httpx2.Response)
            else:
                reply = await self._sdk.post(path, cast_to=httpx2.Response, content=body)
        except openai.APIStatusError as error:
            reply = error.response
            raise from_response(
                reply.status_code, reply.content, reply.headers, time.time()
            ) from None
        except openai.APIConnectionError as error:
            raise CallError(0, str(error.__cause__ or error)) from None
        return reply.content, reply.headers

    async def aclose(self) -> None:
        """Close the connections."""
        await self._sdk.close()
