"""Renders prompt templates within a budget of tokens."""

import logging
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from importlib.resources import files

from folkmoot.domain.expressions import Program, template
from folkmoot.domain.fitting import TASK_SHARE
from folkmoot.domain.words import abridge, count_tokens

_KEPT_LINES = 2
_DROPPED_AT_ONCE = 4
_AUTHORED = {"persona": "persona", "setting": "setting", "task": "goal or question"}

log = logging.getLogger(__name__)


@cache
def built_in(package: str, name: str, small: bool = False) -> Program:
    """Load `prompts/NAME.txt` of a package; for a small model `NAME_small.txt`, if there is one."""
    folder = files(package) / "prompts"
    variant = folder / f"{name}_small.txt"
    chosen = variant if small and variant.is_file() else folder / f"{name}.txt"
    return template(chosen.read_text("utf-8"))


def render(program: Program, values: Mapping[str, str]) -> str:
    """What reads no transcript mostly comes out as it did last turn, so that is remembered."""
    if "transcript" in program.names:
        return str(program.evaluate(values))
    return _render(program.source, tuple((name, values.get(name, "")) for name in program.names))


@lru_cache(maxsize=512)
def _render(source: str, values: tuple[tuple[str, str], ...]) -> str:
    return str(template(source).evaluate(dict(values)))


def fit(
    templates: Sequence[Program], parts: Mapping[str, str], lines: Sequence[str], tokens: int
) -> list[str]:
    """Render the templates, with `lines` as `transcript`, in `tokens` between them.

    The oldest lines go first, several at a time so that the prefix stays the same for some turns.
    Then the longest parts are shortened, with a mark where they are cut. The `task` goes last.
    """
    values, first = dict(parts), 0
    values["transcript"] = "\n".join(lines)
    while True:
        texts = [render(program, values) for program in templates]
        excess = sum(map(count_tokens, texts)) - tokens
        if excess <= 0:
            return texts
        used = [name for name in values if any(name in program.names for program in templates)]
        if "transcript" in used and first < len(lines) - _KEPT_LINES:
            while excess > 0 and first < len(lines) - _KEPT_LINES:
                end = min(first + _DROPPED_AT_ONCE, len(lines) - _KEPT_LINES)
                excess -= count_tokens("\n".join(lines[first:end]))
                first = end
            values["transcript"] = "\n".join(lines[first:])
            continue
        sizes = {name: count_tokens(values[name]) for name in used}
        if sizes.get("task", 0) <= tokens * TASK_SHARE:
            sizes.pop("task", None)
        longest = max(sizes, key=sizes.__getitem__, default=None)
        if longest is None or sizes[longest] < 32:
            # The templates' own words are too many. The last holds the task, so it yields least.
            last = abridge(texts[-1], max(count_tokens(texts[-1]) - excess, tokens * 7 // 8))
            share = (tokens - count_tokens(last)) // max(len(texts) - 1, 1)
            return [*(abridge(text, share) for text in texts[:-1]), last]
        if longest in _AUTHORED:
            _warn_of_cut(_AUTHORED[longest])
        size = sizes[longest]
        values[longest] = abridge(values[longest], max(size - excess, size // 2))


@cache
def _warn_of_cut(part: str) -> None:
    log.warning(
        "A %s was shortened to fit its prompt. Raise limits.prompt_tokens to keep it.", part
    )
