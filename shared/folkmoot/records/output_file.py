"""Writes a file so that nobody ever finds a part of it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from folkmoot.errors import InputError


@contextmanager
def replacing(path: Path, mode: int = 0o666, advice: str = "Choose another.") -> Iterator[BinaryIO]:
    """Yield a new file, which takes the place of `path` if the block ends without an error."""
    partial = path.parent / f".{path.name}.{os.getpid()}.partial"
    try:
        if path.is_char_device() or path.is_fifo():
            raise InputError(f"{path} cannot be written: it is not an ordinary file. Name one.")
        with open(partial, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}. {advice}") from None
    finally:
        with suppress(OSError):
            partial.unlink()
