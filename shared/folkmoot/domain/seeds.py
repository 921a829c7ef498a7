"""Independent streams of randomness, all derived from a run's one seed."""

import hashlib
import random
from collections.abc import Iterable
from numbers import Integral
from typing import TypeVar

from folkmoot.errors import InputError

T = TypeVar("T")

MAX_SEED = 2**53 - 1


def check_seed(seed: int | None) -> None:
    if seed is not None and not (isinstance(seed, Integral) and 0 <= seed <= MAX_SEED):
        raise InputError(f"The seed must be a whole number from 0 to {MAX_SEED}.")


def derive(seed: int, *path: object) -> int:
    """Return the seed of the stream named `path`: 31 bits, which every endpoint accepts."""
    name = "\0".join(map(str, (seed, *path))).encode()
    return int.from_bytes(hashlib.blake2b(name, digest_size=4).digest()) >> 1


def stream(seed: int, *path: object) -> random.Random:
    return random.Random(derive(seed, *path))


def shuffled(items: Iterable[T], seed: int, *path: object) -> list[T]:
    """Order by a hash of each item, so that adding one leaves the others' order alone."""
    return sorted(items, key=lambda item: derive(seed, *path, item))
