"""Calls a bot once, through its protocol's SDK. What it says is returned as it came."""

import asyncio
import importlib
import time
from collections.abc import Sequence

from folkmoot.domain.base import Json
from folkmoot.errors import FolkmootError
from folkmoot.llm.endpoint_config import EndpointConfig
from folkmoot.llm.faults import CallError
from folkmoot.llm.json_extraction import encodable
from folkmoot.settings import External, read_variable, unset_variable
from folkmoot.telemetry.context import current_traceparent

_MODULES = {"openai": "folkmoot.llm.transport", "a2a": "folkmoot.llm.a2a_agents"}


class BotError(FolkmootError):
    """A bot gave no words, after `seconds`."""

    def __init__(self, message: str, seconds: float = 0) -> None:
        super().__init__(message)
        self.seconds = seconds


async def call_bot(
    name: str, bot: External | None, messages: Sequence[Json], conversation: str
) -> tuple[str, float]:
    """Return a bot's reply to a chat and the seconds that it took, or raise BotError."""
    place = f"external.{name}"
    if bot is None or bot.url is None or bot.protocol is None:
        raise BotError(f"The agent service has no `url` for [{place}]. Add it to folkmoot.toml.")
    key = read_variable(bot.api_key_env) if bot.api_key_env else ""
    if bot.api_key_env and not key:
        raise BotError(unset_variable(bot.api_key_env, f"{place}.api_key_env"))
    config = EndpointConfig(bot.url, key, bot.model or name, bot.timeout + 1, foreign=True)
    # In a thread, because leases must be renewed meanwhile. Nor is this the bot's time.
    module = await asyncio.to_thread(importlib.import_module, _MODULES[bot.protocol])
    headers = {"traceparent": parent} if (parent := current_traceparent()) else {}
    client = await asyncio.to_thread(module.BotClient, config, headers)
    began = time.monotonic()
    try:
        async with asyncio.timeout(bot.timeout):
            text = await client.reply(messages, conversation)
        if text.strip():
            return encodable(text), time.monotonic() - began
        cause = "its reply had no words"
    except TimeoutError:
        cause = f"no reply in {bot.timeout:g} s"
    except CallError as error:
        cause = config.evidence(error)
    finally:
        seconds = time.monotonic() - began
        await client.aclose()
    raise BotError(f"The bot {name!r} failed ({cause}). Check it, and [{place}].", seconds)
