"""How a worker reaches a model or a tool, such that no call is made twice."""

from collections.abc import Awaitable, Callable
from typing import Any, Protocol

from folkmoot.domain.base import Json
from folkmoot.domain.messages import Message
from folkmoot.domain.words import count_tokens
from folkmoot.llm.types import (
    Completion,
    ContextOverflowError,
    Embedded,
    ModelInfo,
    ModelUnavailableError,
    Prompt,
)
from folkmoot.plugins.tools import Tool

CLARIFY = "clarify"
"""The purpose of a second asking."""

_SHRINKS = 4


class Live(Protocol):
    """What an act may use while it is really carried out, which in a replay it never is."""

    async def find_tool(self, name: str) -> Tool: ...

    async def start_once(self, step: str) -> bool:
        """Record that a side effect starts. Return False if it has been started before."""

    async def journalled(self, step: str) -> Json | None:
        """Return what somebody else has put in the journal."""


class Calls(Protocol):
    """The paid or unrepeatable acts of one request, made one after another.

    `step` names an act within the request. An act that is in the journal is not made again.
    """

    @property
    def model(self) -> ModelInfo: ...

    async def complete(self, step: str, prompt: Prompt) -> Completion: ...

    async def once(self, step: str, produce: Callable[[], Awaitable[Any]]) -> Any:
        """Run `produce` unless the journal has its result already, which must be JSON data."""

    async def act(self, step: str, produce: Callable[[Live], Awaitable[Json]]) -> Json:
        """Like `once`, for an act that needs tools."""

    async def embed(self, texts: list[str]) -> Embedded:
        """Embed at the endpoint. This is charged to the run, and left to the caller to cache."""

    async def store(self) -> None:
        """Store the latest reply now, rather than with the next act."""

    def count(self, adjustment: str) -> None:
        """Count something that was done to the latest call. It is stored with that call, once."""


Work = Callable[[Any, Calls], Awaitable[Message]]
"""Turns a request into its reply, or into a request for another worker."""


async def complete_within(
    calls: Calls, step: str, build: Callable[[int], Prompt], tokens: int
) -> Completion:
    """Complete `build(tokens)`, with ever fewer tokens while the model finds it too long."""
    for shrink in range(_SHRINKS):
        prompt = build(tokens)
        try:
            return await calls.complete(step + "<" * shrink, prompt)
        except ContextOverflowError:
            tokens = min(tokens, count_tokens(prompt.text)) * 3 // 5
    raise ModelUnavailableError(
        f"Even the shortest prompt is too long for {calls.model.name}. "
        "Use a model with a larger context, or shorten the setting and the goals."
    )
