"""Sends requests through the openai SDK. Importing this module is slow."""

import asyncio
import ipaddress
import json
import os
import urllib.request
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any, TypeVar
from urllib.parse import parse_qsl, urlsplit

import aiohttp
import httpx2
import openai

from folkmoot.domain.base import Json
from folkmoot.llm import responses
from folkmoot.llm.endpoint_config import EndpointConfig
from folkmoot.llm.faults import CallError, from_response, too_large
from folkmoot.llm.json_extraction import encodable
from folkmoot.llm.replies import read_words
from folkmoot.llm.senders.pool import SenderPool
from folkmoot.llm.size_limit import ResponseTooLargeError, limit_size
from folkmoot.llm.tls import tls_context
from folkmoot.llm.types import Embedded, RawResponse
from folkmoot.settings import Price

CONNECT_SECONDS = 3
KEEP_ALIVE_SECONDS = 30

T = TypeVar("T")


class Transport:
    """The SDK's client for one address and key. A failed request raises `CallError`.

    Responses are taken raw, as many compatible servers depart from the SDK's types.
    """

    def __init__(self, config: EndpointConfig, senders: SenderPool | None = None) -> None:
        self._config, self._senders = config, senders
        url = urlsplit(config.base_url)
        proxied = _is_proxied(url.scheme, url.hostname or "", url.netloc.rpartition("@")[2])
        self._timeout, self._headers = config.timeout, _own_headers(config)
        self._sdk = openai.AsyncOpenAI(
            base_url=config.address,
            # Given no key, the SDK would take the one in the environment.
            api_key=config.api_key or "none",
            default_query=dict(parse_qsl(url.query)),
            max_retries=0,
            timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
            http_client=openai.DefaultAioHttpClient(
                verify=tls_context(),
                trust_env=proxied,
                event_hooks={"response": [limit_size]},
                limits=httpx2.Limits(max_connections=10_000, keepalive_expiry=KEEP_ALIVE_SECONDS),
            ),
        )

    async def chat(self, arguments: Json, read: Callable[[Any], T]) -> T:
        if self._senders and (sender := self._senders.choose()):
            return _parse(await sender.chat(self._config, arguments), read)
        return _parse(await self.send_chat(arguments), read)

    async def send_chat(self, arguments: Json) -> RawResponse:
        """Send a chat request from this process."""
        return await self._send(self._sdk.chat.completions.with_raw_response.create, **arguments)

    async def embed(self, model: str, texts: list[str], price: Price | None) -> Embedded:
        response = await self._send(
            self._sdk.embeddings.with_raw_response.create,
            model=model,
            input=list(map(encodable, texts)),
            # The SDK would ask for base64. Some servers refuse that, and others refuse "float".
            extra_body={"encoding_format": openai.omit},
        )
        return _parse(response, partial(responses.read_embeddings, texts=texts, price=price))

    async def moderate(self, text: str) -> str | None:
        create = self._sdk.moderations.with_raw_response.create
        return _parse(await self._send(create, input=encodable(text)), responses.read_moderation)

    async def list_models(self) -> dict[str, str]:
        response = await self._send(self._sdk.models.with_raw_response.list)
        return _parse(response, responses.read_models)

    async def aclose(self) -> None:
        await self._sdk.close()

    async def _send(self, method: Callable[..., Awaitable[Any]], **arguments: Any) -> RawResponse:
        """Call a method of the SDK."""
        try:
            # The SDK's own timeout is for each read, and this one is for the whole reply.
            async with asyncio.timeout(self._timeout):
                response = await method(**arguments, extra_headers=self._headers)
        except ResponseTooLargeError as error:
            raise too_large(str(error)) from None
        except openai.APIStatusError as error:
            content, headers = error.response.content, error.response.headers
            raise from_response(error.status_code, content, headers) from None
        except (openai.APIError, aiohttp.ClientError, httpx2.HTTPError, OSError) as error:
            raise CallError(0, self._describe(error)) from None
        return RawResponse(response.content, dict(response.headers.items()))

    def _describe(self, error: BaseException) -> str:
        """Say why no response came. The SDK says only "Connection error"."""
        while error.__cause__ and not isinstance(error, aiohttp.ClientError | TimeoutError):
            error = error.__cause__
        if isinstance(error, aiohttp.ConnectionTimeoutError):
            return f"no connection in {CONNECT_SECONDS} s"
        if isinstance(error, TimeoutError):
            return f"no reply in {self._timeout:g} s, the FOLKMOOT_MODEL_TIMEOUT"
        if isinstance(error, aiohttp.ClientHttpProxyError):
            # Its own text holds the proxy's URL, with any password.
            return f"the proxy answered {error.status}"
        if isinstance(error, aiohttp.ClientConnectorError):
            cause = error.os_error
            if isinstance(cause, ConnectionRefusedError):
                return f"connection refused by {error.host}:{error.port}"
            return f"{error.host}:{error.port}: {cause.strerror or cause}"
        return str(error) or type(error).__name__


class BotClient(Transport):
    """A client of a bot behind a chat endpoint. It sends the history, and nothing else."""

    def __init__(self, config: EndpointConfig, headers: dict[str, str]) -> None:
        super().__init__(config)
        self._headers |= headers

    async def reply(self, messages: Sequence[Json], conversation: str) -> str:
        arguments = {"model": self._config.model, "messages": messages, "user": conversation}
        return await self.chat(arguments, read_words)


def _parse(response: RawResponse, read: Callable[[Any], T]) -> T:
    """Return what `read` makes of a response's JSON."""
    try:
        return read(json.loads(response.content.decode("utf-8-sig", errors="replace")))
    except responses.GARBLED:
        raise from_response(200, response.content, response.headers) from None


def _own_headers(config: EndpointConfig) -> dict[str, str | openai.Omit]:
    """Return the headers that overrule what the SDK takes from the environment."""
    headers: dict[str, str | openai.Omit] = {}
    if config.foreign:
        custom = os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()
        names = [line.partition(":")[0].strip().title() for line in custom]
        headers = dict.fromkeys([*names, "OpenAI-Organization", "OpenAI-Project"], openai.omit)
    if config.basic_auth:
        headers["Authorization"] = f"Basic {config.basic_auth}"
    else:
        headers["Authorization"] = f"Bearer {config.api_key}" if config.api_key else openai.omit
    return headers


def _is_proxied(scheme: str, host: str, host_and_port: str) -> bool:
    try:
        on_this_machine = ipaddress.ip_address(host).is_loopback
    except ValueError:
        on_this_machine = host == "localhost"
    if on_this_machine or not urllib.request.getproxies().keys() & {scheme, "all"}:
        return False
    return not urllib.request.proxy_bypass(host_and_port)
