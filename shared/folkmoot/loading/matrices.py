"""Adjacency matrices, and how one is told from an edge list that happens to be square."""

import re
from itertools import product
from typing import NamedTuple

from folkmoot.errors import InputError

NUMBER = re.compile(r"[-+]?[0-9]*[.,]?[0-9]+(e[-+]?[0-9]+)?", re.I)

_NO_TIE = re.compile(r"[-+]?0*[.,]?0*(e[-+]?0+)?|na|nan", re.I)

Rows = list[list[str]]


class Matrix(NamedTuple):
    """The nodes of a matrix, and a tie from row to column for each cell that is not zero."""

    labels: list[str]
    ties: list[tuple[str, str]]


class _Square(NamedTuple):
    """A square of numbers, with a label for each of its rows and columns."""

    labels: list[str]
    cells: Rows
    has_row_labels: bool


def read_matrix(rows: Rows, source: str) -> Matrix | None:
    """Read a square of numbers, with the nodes' labels above it, beside it, or nowhere."""
    # Empty cells at the end of each row are zeros, or else are left by trailing delimiters.
    has_empty_ends = any(row[-1:] == [""] for row in rows)
    tables = (rows, _without_empty_end(rows)) if has_empty_ends else (rows,)
    for table, has_header in product(tables, (True, False)):
        if square := _square(table, source, has_header=has_header):
            labels, cells, _ = square
            pairs = product(range(len(labels)), repeat=2)
            ties = [(a, b) for a, b in pairs if not _NO_TIE.fullmatch(cells[a][b])]
            if _is_matrix(square, ties):
                return Matrix(labels, [(labels[a], labels[b]) for a, b in ties])
    return None


def _without_empty_end(rows: Rows) -> Rows:
    """Drop the last columns, as far as no row has anything in them."""
    width = max((at for row in rows for at, cell in enumerate(row, 1) if cell), default=0)
    return [row[:width] for row in rows]


def _square(rows: Rows, source: str, *, has_header: bool) -> _Square | None:
    """Return the square of numbers that the rows are, if any. With no header, it counts from 0."""
    body = rows[1:] if has_header else rows
    size = len(body)
    if size < 2 or {len(row) for row in body} not in ({size}, {size + 1}):
        return None
    labels = rows[0][-size:] if has_header else list(map(str, range(size)))
    has_row_labels = len(body[0]) > size
    if len(labels) < size or (has_row_labels and [row[0] for row in body] != labels):
        return None
    square = _Square(labels, [row[-size:] for row in body], has_row_labels)
    if has_header and has_row_labels:
        if len(rows[0]) > size and _holds_weights(rows[0], source):
            return None
        _refuse_stray_text(square, source)
    return square if all(_is_weight(cell) for row in square.cells for cell in row) else None


def _is_weight(cell: str) -> bool:
    return bool(_NO_TIE.fullmatch(cell) or NUMBER.fullmatch(cell))


def _holds_weights(first_row: list[str], source: str) -> bool:
    """Tell a symmetric matrix's first row from labels, as the first column repeats either."""
    corner, *labels = first_row
    if not all(map(_is_weight, first_row)):
        return False
    if len(set(labels)) < len(labels):
        return True
    if not corner:
        return False
    if not all(map(str.isdecimal, labels)):
        return True
    counts_up = any(labels == [str(start + n) for n in range(len(labels))] for start in (0, 1))
    if len(labels) > 2 and not counts_up:
        raise InputError(
            f"{source}: the first row and column of this matrix may hold ids or weights. If they "
            "are ids, leave the corner empty. If not, add a first row with the agents' ids."
        )
    return False


def _refuse_stray_text(square: _Square, source: str) -> None:
    """Refuse a labelled matrix with a few cells of text, which would be read as an edge list."""
    strays = [
        (label, cell)
        for label, row in zip(square.labels, square.cells, strict=True)
        for cell in row
        if not _is_weight(cell)
    ]
    size = len(square.labels)
    if size > 2 and 0 < len(strays) < size**2 / 2:
        label, cell = strays[0]
        raise InputError(
            f"{source} looks like an adjacency matrix, but {cell[:40]!r} in the row {label[:80]!r} "
            "is not a number. Write 0 for no tie, and any other number for a tie."
        )


def _is_matrix(square: _Square, ties: list[tuple[int, int]]) -> bool:
    """Tell a matrix from a short edge list of numbers, which can be square too."""
    size = len(square.labels)
    if square.has_row_labels and (size > 3 or not all(map(str.isdecimal, square.labels))):
        return True
    if size > 3 and all(square.cells[a][b] == "1" for a, b in ties):
        return True
    # An edge list is unlikely to have an empty diagonal, unless it is three weighted edges.
    has_empty_diagonal = size > 2 and all(a != b for a, b in ties)
    if size == 3 and not square.has_row_labels:
        return has_empty_diagonal and all((b, a) in ties for a, b in ties)
    return has_empty_diagonal
