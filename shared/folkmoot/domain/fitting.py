"""Fits a list of texts, such as memories, into its share of a prompt."""

from collections.abc import Sequence

from folkmoot.domain.words import count_tokens, shorten

_LEAST_EACH = 60
_PER_LINE = 2


def most_important(texts: Sequence[str], importance: Sequence[float], tokens: int) -> list[int]:
    """Return the positions of as many texts as fit: the most important, then the newest."""
    chosen, longest = [], max(_LEAST_EACH, tokens // 4)
    for position in sorted(range(len(texts)), key=lambda i: (-importance[i], -i)):
        size = min(count_tokens(texts[position]), longest) + _PER_LINE
        if size <= tokens:
            chosen.append(position)
            tokens -= size
    return sorted(chosen)


def fitted(texts: Sequence[str], tokens: int) -> list[str]:
    """Shorten the longest texts, with a mark, so that none crowds the others out."""
    sizes = sorted(map(count_tokens, texts))
    tokens -= _PER_LINE * len(texts)
    for done, size in enumerate(sizes):
        if size > (share := tokens // (len(sizes) - done)):
            return [shorten(text, max(share, 12)) for text in texts]
        tokens -= size
    return list(texts)
