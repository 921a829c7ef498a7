"""Cuts background documents into passages. Journals refer to these by position: keep the cuts."""

import re
from collections.abc import Iterator

from folkmoot.domain.words import count_tokens

_TOKENS = 160
_BREAKS = tuple(map(re.compile, (r"(?<=\n\n)", r"(?<=[.!?]\s)|(?<=[。！？।\n])", r"(?<=\s)")))


def chunks(text: str) -> list[str]:
    """Return passages that hold every word, cut between paragraphs or sentences if that can be."""
    passages, size = [""], 0
    for piece in _pieces(text.replace("\r\n", "\n"), 0):
        new_paragraph = passages[-1].endswith("\n\n") and size > _TOKENS // 4
        if new_paragraph or size + count_tokens(piece) > _TOKENS:
            passages.append("")
        passages[-1] += piece
        size = count_tokens(passages[-1])
    return [" ".join(passage.split()) for passage in passages if passage.strip()]


def _pieces(text: str, level: int) -> Iterator[str]:
    if count_tokens(text) <= _TOKENS:
        yield text
    elif level < len(_BREAKS):
        for part in _BREAKS[level].split(text):
            yield from _pieces(part, level + 1)
    else:
        width = _TOKENS // 2
        yield from (text[start : start + width] for start in range(0, len(text), width))
