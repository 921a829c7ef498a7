"""How a worker reaches a model, and the form in which the journal keeps each reply."""

import hashlib
from collections.abc import Awaitable, Callable
from typing import Any, Protocol

from folkmoot.domain.answers import plain
from folkmoot.domain.base import Json
from folkmoot.domain.messages import AgentRequest, Ask, Message, ModelRequest
from folkmoot.domain.words import count_tokens
from folkmoot.models.types import (
    Completion,
    ContextOverflowError,
    Embedded,
    ModelInfo,
    ModelUnavailableError,
    Prompt,
)

_SHRINKS = 4


class Calls(Protocol):
    """The paid or unrepeatable acts of one request, made one after another.

    `step` names an act within the request. An act that is in the journal is not made again.
    """

    @property
    def model(self) -> ModelInfo: ...

    async def complete(self, step: str, prompt: Prompt) -> Completion: ...

    async def once(self, step: str, produce: Callable[[], Awaitable[Any]]) -> Any:
        """Return what `produce` gives, which must be JSON data."""

    async def embed(self, texts: list[str]) -> Embedded:
        """Embed at the endpoint. This is charged to the run, and left to the caller to cache."""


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
            tokens = min(tokens, count_tokens(prompt.system + prompt.user)) * 3 // 5
    raise ModelUnavailableError(
        f"Even the shortest prompt is too long for {calls.model.name}. "
        "Use a model with a larger context, or shorten the setting and the goals."
    )


def possible_keys(field: str) -> list[str]:
    """A journal's field is a request's key, a slash and a step, and either may hold slashes."""
    return [field[:end] for end, sign in enumerate(field) if sign == "/"]


def fingerprint(prompt: Prompt) -> str:
    text = f"{prompt.system}\0{prompt.user}\0{prompt.seed}\0{prompt.schema}"
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=4).hexdigest()


def entry_of(
    request: ModelRequest, prompt: Prompt, reply: Completion | None, model: ModelInfo
) -> Json:
    """Return the journal's entry for a reply, or with None, for a prompt that was too long."""
    entry: Json = {"prompt": fingerprint(prompt)}
    if model.small:
        entry["small"] = True
    if reply is None:
        return entry | {"overflow": True}
    entry |= {
        "text": plain(reply.text),
        "model": reply.model,
        "input_tokens": reply.input_tokens,
        "output_tokens": reply.output_tokens,
        "purpose": request.purpose if isinstance(request, Ask) else type(request).__name__.lower(),
    }
    if isinstance(request, AgentRequest) and request.agent:
        entry["agent"] = request.agent.id
    if reply.finish != "stop":
        entry["finish"] = reply.finish
    if reply.ignored:
        entry["ignored"] = list(reply.ignored)
    if reply.cost:
        entry["cost"] = reply.cost
    return entry


def completion_of(entry: Json) -> Completion:
    if entry.get("overflow"):
        raise ContextOverflowError("The prompt was too long for the model.")
    return Completion(
        entry["text"],
        entry.get("finish", "stop"),
        entry["model"],
        entry["input_tokens"],
        entry["output_tokens"],
        entry.get("cost", 0.0),
    )
