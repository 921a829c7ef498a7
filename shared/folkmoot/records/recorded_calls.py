"""Answers a worker's calls from the journal, and keeps the prompts that it built for them."""

from collections.abc import Awaitable, Callable
from typing import Any

from folkmoot.domain.base import Json
from folkmoot.llm.types import Completion, Embedded, ModelInfo, Prompt
from folkmoot.prompting.calls import Live
from folkmoot.prompting.journal_entries import completion_of, fingerprint


class NotRecordedError(Exception):
    """The journal lacks what a worker asks for. The message names that."""


class RecordedCalls:
    """The `Calls` of one request in a replay."""

    def __init__(self, journal: dict[str, Json], key: str, small: bool) -> None:
        self._journal, self._key = journal, key
        self.model = ModelInfo("the journal", small, "")
        self.prompts: dict[str, Prompt] = {}
        """By their field in the journal, in the order of the calls."""

    @property
    def reworded(self) -> bool:
        """Whether any prompt differs from the one that was sent."""
        return any(is_reworded(self._journal[field], p) for field, p in self.prompts.items())

    def _entry(self, step: str, *needed: str) -> Json:
        entry = self._journal.get(f"{self._key}/{step}")
        if entry is None or not (entry.get("overflow") or entry.keys() >= set(needed)):
            raise NotRecordedError(f"the reply to {self._key}/{step}")
        return entry

    async def complete(self, step: str, prompt: Prompt) -> Completion:
        entry = self._entry(step, "text", "model", "input_tokens", "output_tokens")
        self.prompts[f"{self._key}/{step}"] = prompt
        return completion_of(entry)

    async def once(self, step: str, produce: Callable[[], Awaitable[Any]]) -> Any:
        return self._entry(step, "result")["result"]

    async def act(self, step: str, produce: Callable[[Live], Awaitable[Json]]) -> Json:
        outcome: Json = self._entry(step, "result")["result"]
        return outcome

    async def embed(self, texts: list[str]) -> Embedded:
        raise NotRecordedError(f"an embedding for {self._key}")

    async def store(self) -> None:
        """A replay stores nothing."""

    def count(self, adjustment: str) -> None:
        """The run counted it when the call was made."""


def is_reworded(entry: Json, prompt: Prompt) -> bool:
    return entry.get("prompt") != fingerprint(prompt)
