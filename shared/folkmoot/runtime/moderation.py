"""Moderation of scenarios and turns. No reason that it gives quotes the blocked words."""

import asyncio
import hashlib
import logging
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from cachetools import LRUCache

from folkmoot.domain import messages as msg
from folkmoot.domain.base import Json
from folkmoot.errors import DependencyError, InputError, UnknownRunError
from folkmoot.llm.types import ModelUnavailableError
from folkmoot.runtime.blocklist import Blocklist
from folkmoot.runtime.service_host import ServiceHost

_CHUNK = 20_000
_OVERLAP = 200
_REMEMBERED = 5000
_FREE_FORM = frozenset(
    ["data", "persona", "private", "hidden", "fields", "value", "answers", "chain", "args"]
)
"""Below these, keys are somebody's words too."""

_TEXT_FIELDS: dict[type[msg.Message], set[str]] = {
    msg.Proposal: {"text", "fields", "chain"},
    msg.Answered: {"answers"},
    msg.ToolsWanted: {"calls"},
    msg.ExternalReply: {"value", "fault"},
    msg.Chosen: {"recap", "reason", "mood"},
    msg.Recapped: {"recap"},
    msg.Say: {"text", "move", "fields", "blocked"},
    msg.Inject: {"text", "source"},
}

log = logging.getLogger(__name__)


class ModerationUnavailableError(DependencyError):
    """The moderation endpoint cannot be reached, so nothing can be let through."""


def _texts_to_screen(value: Any, *, keys: bool = False) -> Iterator[str]:
    """Yield every string in a value, and with `keys` those of its mappings too."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        for key, item in value.items():
            if keys:
                yield key
            yield from _texts_to_screen(item, keys=keys or key in _FREE_FORM)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _texts_to_screen(item, keys=keys)


class Moderator:
    """A filter of texts, by the operator's blocklist and moderation endpoint, if there are any."""

    def __init__(self, host: ServiceHost) -> None:
        self._host, settings = host, host.settings
        self._blocklist = Blocklist.read(settings.blocklist) if settings.blocklist else None
        self._moderates = settings.moderation
        self._active = bool(self._blocklist or self._moderates)
        self._verdicts: LRUCache[bytes, asyncio.Task[str | None]] = LRUCache(_REMEMBERED)
        self._cleared: LRUCache[str, bool] = LRUCache(_REMEMBERED)

    async def check_scenario(self, document: Json) -> None:
        """Raise InputError if the scenario is blocked."""
        # If moderation is down, the run is checked again before its first step, and pauses there.
        if self._active:
            with suppress(ModerationUnavailableError):
                await self._require_clean(document)

    async def filter_message(self, message: msg.Message) -> msg.Message:
        """Return the message, or one that stands in for it and holds none of its words."""
        if not self._active:
            return message
        if not await self._may_run(message):
            return _stand_in(message, "The scenario was blocked.")
        fields = message.model_dump(include=_TEXT_FIELDS.get(type(message), set()))
        found = await self._objection(list(_texts_to_screen(fields)))
        if found is None:
            return message
        if isinstance(message, msg.Inject):
            log.warning("A remark for the run %s was blocked by %s.", message.run, found)
        return _stand_in(message, f"That was blocked by {found}. Say something else.")

    async def _may_run(self, message: msg.Message) -> bool:
        """Check the scenario in force, which a fork or an import brings in past the intake."""
        run, runs = message.run, self._host.runs
        if run in self._cleared and not isinstance(message, msg.Proceed):
            return True
        self._cleared.pop(run, None)
        with suppress(UnknownRunError):
            if "parent" not in await runs.meta(run):
                document = (await runs.setup(run)).scenario
                try:
                    await self._require_clean(document)
                except InputError as error:
                    await self._host.control.end(run, "failed", str(error))
                    return False
            self._cleared[run] = True
        return True

    async def _require_clean(self, document: Json) -> None:
        """Raise InputError if a scenario is blocked. Its repeated runs share one verdict."""
        texts = list(dict.fromkeys(_texts_to_screen(document)))
        digest = hashlib.blake2b("\0".join(texts).encode(errors="replace")).digest()
        if (verdict := self._verdicts.get(digest)) is None:
            verdict = asyncio.create_task(self._objection(texts))
            self._verdicts[digest] = verdict
        try:
            found = await asyncio.shield(verdict)
        except Exception:
            self._verdicts.pop(digest, None)
            raise
        if found:
            raise InputError(f"The scenario was blocked by {found}. Reword it.")

    async def _objection(self, texts: list[str]) -> str | None:
        """Name what objects to the texts, if anything does."""
        whole = "\n".join(filter(None, texts))
        if self._blocklist:
            find = partial(_blocked_line, self._blocklist, texts)
            line = await asyncio.to_thread(find) if len(whole) > _CHUNK else find()
            if line:
                return f"the operator's blocklist (line {line})"
        return await self._moderate(whole) if self._moderates else None

    async def _moderate(self, text: str) -> str | None:
        for start in range(0, len(text), _CHUNK):
            chunk = text[start : start + _CHUNK + _OVERLAP]
            try:
                categories = await self._host.models.moderate(chunk)
            except ModelUnavailableError as error:
                raise ModerationUnavailableError(
                    f"Moderation is unavailable, and nothing passes unscreened. {error}"
                ) from None
            if categories:
                return f"moderation ({categories[:200]})"
        return None


def _blocked_line(blocklist: Blocklist, texts: list[str]) -> int | None:
    return next(filter(None, map(blocklist.line_matching, texts)), None)


def _stand_in(message: msg.Message, reason: str) -> msg.Message:
    """Return what replaces a blocked message. A remark has no key, so its stand-in is ignored."""
    if isinstance(message, msg.Say):
        return msg.Say(run=message.run, agent=message.agent, blocked=reason)
    key = message.key if isinstance(message, msg.Reply) else ""
    return msg.Blocked(run=message.run, key=key, reason=reason)
