"""Renders prompt templates within a budget of tokens."""

from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from importlib.resources import files
from typing import NamedTuple

from folkmoot.domain.base import Json
from folkmoot.domain.expressions import Program, template
from folkmoot.domain.token_budget import TASK_SHARE
from folkmoot.domain.words import abridge, count_tokens
from folkmoot.llm.types import ChatMessage, system_and_user

_KEPT_LINES = 2
_DROPPED_AT_ONCE = 4
_SHORTEST_CUT = 32


class Fitted(NamedTuple):
    """The messages of a prompt that is within its budget."""

    messages: tuple[ChatMessage, ...]
    left_out: tuple[str, ...]
    """The parts that were cut."""


@cache
def built_in(package: str, name: str, suffix: str = "") -> Program:
    """Load a package's `prompts/NAME.txt`, or the variant that has `suffix` if there is one."""
    folder = files(package) / "prompts"
    variant = folder / f"{name}{suffix}.txt"
    chosen = variant if variant.is_file() else folder / f"{name}.txt"
    return template(chosen.read_text("utf-8"))


def render(program: Program, values: Mapping[str, str]) -> str:
    """Render a template. One that reads no transcript seldom changes, and so is cached."""
    if "transcript" in program.names:
        return str(program.evaluate(values))
    return _render(program.source, tuple((name, values.get(name, "")) for name in program.names))


@lru_cache(maxsize=512)
def _render(source: str, values: tuple[tuple[str, str], ...]) -> str:
    return str(template(source).evaluate(dict(values)))


def fit(
    system: Program,
    user: Program,
    parts: Mapping[str, str],
    lines: Sequence[str],
    tokens: int,
    *,
    already_cut: Sequence[str] = (),
    details: Json | None = None,
) -> Fitted:
    """Render the templates, with `lines` as `transcript`, in `tokens` between them.

    The oldest lines go first, several at a time so that the prefix stays the same for some turns.
    Then the longest parts are shortened, with a mark where they are cut. The `task` goes last,
    but for what is `pinned`.
    `details` are mappings whose keys the system template reads. They stand in for those parts.
    """
    values = dict(parts)
    values["transcript"] = "\n".join(lines)
    used = [name for name in values if name in system.names or name in user.names]
    cut = {name for name in already_cut if name in used}
    shortenable = [name for name in used if name not in (details or ())]
    while True:
        system_text = str(system.evaluate(values | details)) if details else render(system, values)
        user_text = render(user, values)
        excess = count_tokens(system_text) + count_tokens(user_text) - tokens
        if excess <= 0:
            break
        if "transcript" in used and len(lines) > _KEPT_LINES:
            lines = _without_oldest(lines, excess)
            values["transcript"] = "\n".join(lines)
            cut.add("transcript")
        elif name := _next_to_shorten({part: values[part] for part in shortenable}, tokens):
            size = count_tokens(values[name])
            values[name] = abridge(values[name], max(size - excess, size // 2))
            cut.add(name)
        else:
            # The templates' own words are too many. The user's holds the task, so it yields least.
            user_text = abridge(user_text, max(count_tokens(user_text) - excess, tokens * 7 // 8))
            system_text = abridge(system_text, tokens - count_tokens(user_text))
            cut.add("template")
            break
    return Fitted(system_and_user(system_text, user_text), tuple(sorted(cut)))


def _without_oldest(lines: Sequence[str], excess: int) -> Sequence[str]:
    """Drop lines until `excess` tokens are saved, or only the last few are left."""
    first, most = 0, len(lines) - _KEPT_LINES
    while excess > 0 and first < most:
        end = min(first + _DROPPED_AT_ONCE, most)
        excess -= count_tokens("\n".join(lines[first:end]))
        first = end
    return lines[first:]


def _next_to_shorten(parts: Mapping[str, str], tokens: int) -> str | None:
    """Name the longest part that is worth a cut, if any is. What is pinned comes last."""
    sizes = {name: count_tokens(text) for name, text in parts.items()}
    if sizes.get("task", 0) <= tokens * TASK_SHARE:
        sizes.pop("task", None)
    long = [name for name, size in sizes.items() if size >= _SHORTEST_CUT]
    unpinned = [name for name in long if name != "pinned"]
    return max(unpinned or long, key=sizes.__getitem__, default=None)
