"""Splits a text that is too long for one prompt or one memory. No word is lost."""

import re
from collections.abc import Iterator

from folkmoot.domain.words import count_tokens

MEMORY_TOKENS = 120

_BREAKS = tuple(map(re.compile, (r"(?<=\n)", r"(?<=[.!?] )|(?<=[。！？])", r"(?<= )")))


def passages(text: str, tokens: int) -> list[str]:
    """Return `text` in pieces of at most `tokens`, broken at lines, else sentences, else words."""
    pieces: list[str] = []
    current = ""
    for unit in _units(text, tokens, 0):
        if current and count_tokens(current + unit) > tokens:
            pieces.append(current)
            current = ""
        current += unit
    return [piece.strip() for piece in (*pieces, current) if piece.strip()]


def _units(text: str, tokens: int, level: int) -> Iterator[str]:
    if count_tokens(text) <= tokens:
        yield text
    elif level < len(_BREAKS):
        for part in _BREAKS[level].split(text):
            yield from _units(part, tokens, level + 1)
    else:
        step = tokens // 2
        yield from (text[start : start + step] for start in range(0, len(text), step))
