"""Writes to the terminal. Whatever a user or a model wrote stays text: no markup, no escapes."""

import json
import logging
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext, redirect_stdout
from typing import Any

from rich.console import Console
from rich.progress import Progress, ProgressColumn
from rich.table import Table
from rich.text import Text

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_UNWRAPPED = 10_000


class _Console(Console):
    """A console that leaves a broken pipe to `main`, where Rich's own would exit on the spot."""

    def on_broken_pipe(self) -> None:
        raise BrokenPipeError


def _console(*, stderr: bool) -> Console:
    is_terminal = (sys.stderr if stderr else sys.stdout).isatty()
    width = None if is_terminal else _UNWRAPPED
    return _Console(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)


out = _console(stderr=False)
"""For results."""
err = _console(stderr=True)
"""For progress and problems."""


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, as in `1 call` and `1,200 calls`."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def with_role(who: str, role: str | None) -> str:
    return f"{who} ({role})" if role else who


def safe(value: object, style: str = "") -> Text:
    """Return `value` as text that cannot control the terminal."""
    return Text(_CONTROL.sub("�", str(value).replace("\r\n", "\n")), style)


def note(message: str) -> None:
    err.print(safe(message, "dim"))


def caution(message: str) -> None:
    err.print(safe(message, "yellow"))


def warn(message: str) -> None:
    err.print(Text("Warning: ", "bold yellow") + safe(message, "not bold"), soft_wrap=True)


def complain(message: str) -> None:
    err.print(Text("Error: ", "bold red") + safe(message), soft_wrap=True)


def print_json(value: object) -> None:
    """Print one line of JSON."""
    line = json.dumps(value, ensure_ascii=False)
    escaped = _CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", line)
    write_results(escaped.encode(errors="replace") + b"\n")


def json_only(as_json: bool) -> AbstractContextManager[object]:
    """With `--json`, send whatever else is printed, say by a plugin, to standard error."""
    return redirect_stdout(sys.stderr) if as_json else nullcontext()


def write_results(data: bytes) -> None:
    """Write to the real standard output, which `--json` keeps for this alone."""
    if stream := sys.__stdout__:
        stream.flush()
        stream.buffer.write(data)
        stream.buffer.flush()


def write_exactly(text: str) -> None:
    """Write a file's text to standard output: byte for byte, unless that is a terminal."""
    write_results((safe(text).plain if sys.stdout.isatty() else text).encode())


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    result = Table(box=None, pad_edge=False, header_style="bold")
    for heading in headings:
        result.add_column(safe(heading), overflow="fold")
    for row in rows:
        result.add_row(*(cell if isinstance(cell, Text) else safe(cell) for cell in row))
    return result


def progress_bar(*columns: ProgressColumn, **options: Any) -> Progress:
    """Return a display of progress that leaves no trace, and shows only on a terminal."""
    return Progress(
        *columns,
        console=err,
        transient=True,
        redirect_stdout=False,
        disable=not err.is_terminal,
        **options,
    )


class WarningHandler(logging.Handler):
    """A log handler that shows the library's warnings as plain lines."""

    def emit(self, record: logging.LogRecord) -> None:
        caution(record.getMessage())
