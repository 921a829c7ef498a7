"""Cuts a long text into passages. Journals refer to these by position, so the cuts must stay."""

import re
from collections.abc import Iterator

from folkmoot.domain.words import count_tokens

_BREAKS = tuple(
    map(re.compile, (r"(?<=\n\n)", r"(?<=\n)", r"(?<=[.!?]\s)|(?<=[。！？।])", r"(?<=\s)"))
)


def chunks(text: str, tokens: int, *, by_paragraph: bool = False) -> list[str]:
    """Return pieces of at most `tokens`, cut at paragraphs, else lines, sentences or words.

    With `by_paragraph`, only a very short paragraph, such as a heading, is joined to the next.
    """
    passages = [""]
    for piece in _pieces(text.replace("\r\n", "\n"), tokens, 0, by_paragraph):
        last = passages[-1]
        closed = by_paragraph and last.endswith("\n\n") and count_tokens(last) > tokens // 8
        if closed or count_tokens(last + piece) > tokens:
            passages.append("")
        passages[-1] += piece
    return [passage.strip() for passage in passages if passage.strip()]


def _pieces(text: str, tokens: int, level: int, always: bool = False) -> Iterator[str]:
    if count_tokens(text) <= tokens and not always:
        yield text
    elif level < len(_BREAKS):
        for part in _BREAKS[level].split(text):
            yield from _pieces(part, tokens, level + 1)
    else:
        width = max(tokens // 2, 1)
        yield from (text[start : start + width] for start in range(0, len(text), width))
