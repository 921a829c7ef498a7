"""Ranks one agent's memories by their meaning and their words together."""

import math
from array import array
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from folkmoot.domain.memory import Retrieval
from folkmoot.memory.terms import speaker_of, split_names, terms

Floats = NDArray[np.float32]

_K1, _B = 1.2, 0.75
_BEFORE, _AFTER = 0.4, 0.2
_SPEAKER = 1.5
_LEAST_LINES = 3


class Index:
    """It only grows, and any start of it can be searched as if the rest were not there."""

    def __init__(self) -> None:
        self._postings: dict[str, array[int]] = {}
        """For each term: a position and a count, then the next."""
        self._speakers: dict[str, array[int]] = {}
        self._lengths = array("f")
        self._importance = array("f")
        self._vectors: Floats = np.zeros((0, 0), np.float32)

    def __len__(self) -> int:
        return len(self._lengths)

    @property
    def width(self) -> int:
        return int(self._vectors.shape[1])

    def extend(
        self, texts: Sequence[str], importance: Sequence[float], vectors: Floats | None
    ) -> None:
        start, end = len(self), len(self) + len(texts)
        if vectors is not None:
            if end > len(self._vectors):
                grown = np.zeros((max(end, start * 3 // 2), vectors.shape[1]), np.float32)
                grown[:start, : self.width] = self._vectors[:start]
                self._vectors = grown
            self._vectors[start:end] = vectors
        for position, text in enumerate(texts, start):
            counts = Counter(terms(text))
            for term, count in counts.items():
                if term in self._postings:
                    self._postings[term].extend((position, count))
                else:
                    self._postings[term] = array("I", (position, count))
            for name in speaker_of(text):
                self._speakers.setdefault(name, array("I")).append(position)
            self._lengths.append(counts.total())
        self._importance.extend(importance)

    def search(
        self, size: int, query: str, vector: Floats | None, weights: Retrieval
    ) -> list[tuple[int, float]]:
        """Return the positions and scores of the best of the first `size`, best first.

        `vector` is that of the query's `topic`.
        """
        scores = _standard(self.bm25(size, query))
        if vector is not None:
            # Not `@`, whose threads spin on a busy machine and whose rounding varies with them.
            scores += _standard(np.einsum("ij,j->i", self._vectors[:size], vector))
        scores = _standard(_with_neighbours(scores))
        scores += self._by_speaker(size, query)
        scores += weights.recency * np.linspace(0, 1, size, dtype=np.float32)
        scores += weights.importance * np.array(self._importance[:size], np.float32)
        scores = scores.round(4)
        lowest = np.partition(scores, -min(weights.top, size))[-min(weights.top, size)]
        newest_first = np.flatnonzero(scores >= lowest)[::-1]
        best = newest_first[np.argsort(-scores[newest_first], kind="stable")[: weights.top]]
        return [(int(position), round(float(scores[position]), 4)) for position in best]

    def topic(self, size: int, query: str) -> str:
        """Return the text to embed. A speaker's name would draw it to every greeting."""
        return self._split(size, query)[1]

    def _split(self, size: int, query: str) -> tuple[set[str], str]:
        return split_names(
            query, lambda name: bisect_left(self._speakers.get(name, ()), size) >= _LEAST_LINES
        )

    def _by_speaker(self, size: int, query: str) -> Floats:
        """A question about somebody is most often answered by what they said themselves."""
        named = np.zeros(size, np.float32)
        for name in self._split(size, query)[0]:
            positions = np.array(self._speakers[name])
            named[positions[positions < size]] += 1
        if named.any():
            # The fewer lines are theirs the more it tells, but it stays below a good match.
            rarity = math.log2(size / np.count_nonzero(named))
            named *= min(_SPEAKER * rarity, math.log(size) / 2) / named.max()
            named -= named.mean()
        return named

    def bm25(self, size: int, query: str) -> Floats:
        scores = np.zeros(size, np.float32)
        lengths = np.array(self._lengths[:size], np.float32)
        damping = _K1 * (1 - _B + _B * lengths / (lengths.mean() or 1))
        for term in dict.fromkeys(terms(query)):
            if term in self._postings:
                pairs = np.array(self._postings[term]).reshape(-1, 2)
                positions, counts = pairs[pairs[:, 0] < size].T
                rarity = math.log(1 + (size - len(positions) + 0.5) / (len(positions) + 0.5))
                scores[positions] += rarity * counts / (counts + damping[positions])
        return scores


def _standard(scores: Floats) -> Floats:
    spread = float(scores.std())
    return np.asarray(
        (scores - scores.mean()) / (spread if spread > 1e-6 else math.inf), np.float32
    )


def _with_neighbours(scores: Floats) -> Floats:
    """An answer seldom repeats the words of its question, but it stands next to it."""
    lent = np.maximum(scores, 0)
    result = scores.copy()
    result[1:] += _BEFORE * lent[:-1]
    result[:-1] += _AFTER * lent[1:]
    return result
