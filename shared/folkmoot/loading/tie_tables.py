"""Networks written as tables: edge lists and adjacency matrices."""

import re
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from folkmoot.errors import InputError
from folkmoot.loading.agent_fields import normalised
from folkmoot.loading.matrices import NUMBER, Rows, read_matrix
from folkmoot.loading.table import split_rows

_HEADER = re.compile(
    r"source target|from to|src (dst|dest|tgt|trg)|ego alter|sender (receiver|recipient)"
    r"|(source|from)\w+ (target|to)\w+|\w+(source|from) \w+(target|to)"
)
# These are headers above numbers or names, but could be the first edge among ids like them.
_PAIRED_HEADER = re.compile(r"(node|id|agent|person|user|name|vertex|v)(?:1 \1[2]|a \1b)")
_NUMBERED = re.compile(r"([a-z]+)[_ -]?(?:[0-9]+|[a-z])")

Columns = tuple[int, tuple[int, int]]
"""The first row of an edge list that holds a tie, and the columns of its two ends."""


class Graph(NamedTuple):
    """The nodes and edges of a file as written, and the name of its layout."""

    layout: str
    nodes: Sequence[object]
    edges: Sequence[object]
    directed: bool | None = None
    """What the file says of its ties. A table says nothing."""


def parse_tie_table(text: str, source: str) -> Graph:
    """Read an edge list or a matrix, and refuse a table that would be misread as one."""
    rows = _rows(text, source)
    columns = _named_ends(rows[:20])
    if not columns and (matrix := read_matrix(rows, source)):
        return Graph("an adjacency matrix", matrix.labels, matrix.ties)
    start, ends = columns or _unnamed_ends(rows, source)
    pairs = [[row[at] for at in ends if at < len(row) and row[at]] for row in rows[start:]]
    nodes = [end for pair in pairs for end in pair]
    return Graph("an edge list", nodes, [pair for pair in pairs if len(pair) == 2])


def _rows(text: str, source: str) -> Rows:
    """Drop the comments, and split at the first delimiter that half of the lines have."""
    lines = []
    for line in text.split("\n"):
        is_comment = line.lstrip().lower().startswith(("#", "%", "//", "sep="))
        # networkx ends each line with the edge's attributes, commas and all.
        lines.append("" if is_comment else line.partition(" {")[0].partition(" #")[0].strip(" "))
    sample = list(filter(None, map(str.strip, lines[:200])))
    splitting = (mark for mark in "\t;, " if 2 * sum(mark in one for one in sample) >= len(sample))
    return [cells for _, cells in split_rows("\n".join(lines), next(splitting, "\t"), source)]


def _named_ends(rows: Rows) -> Columns | None:
    """Find a header that names the two ends."""
    for index, row in enumerate(rows):
        words = [normalised(cell[:40]) for cell in row[:20]]
        below = (cell.lower() for later in rows[index + 1 :] for cell in later[:2])
        stems = {stem[1] for cell in below if (stem := _NUMBERED.fullmatch(cell))}
        for one, other in sorted(combinations(range(len(words)), 2), key=lambda at: at[1] - at[0]):
            pair = f"{words[one]} {words[other]}"
            paired = _PAIRED_HEADER.fullmatch(pair)
            if _HEADER.fullmatch(pair) or (paired and paired[1] not in stems):
                return index + 1, (one, other)
            if _HEADER.fullmatch(f"{words[other]} {words[one]}"):
                return index + 1, (other, one)
    return None


def _unnamed_ends(rows: Rows, source: str) -> Columns:
    """Take the first two columns, unless that would misread the file."""
    if _is_two_mode(rows):
        raise InputError(
            f"{source} looks like a two-mode matrix, such as people by groups: its rows and "
            "columns have different labels. Write a pair of agents on each line, under the header "
            "source,target, or give rows and columns the same labels in the same order."
        )
    if len(rows) > 1 and len(rows[0]) > 2 and not rows[0][0]:
        # pandas and R write the rows' numbers under an empty heading.
        return (1 if rows[1][0] else 0), (1, 2)
    ends = {cell for row in rows[1:] for cell in row[:2]}
    numbered = bool(ends) and all(map(str.isdecimal, ends))
    start = 1 if numbered and not any(map(str.isdecimal, rows[0][:2])) else 0
    if _lists_neighbours(rows[start:], ends, numbered=numbered):
        raise InputError(
            f"{source} has lines with more than two ids, like an adjacency list. If it is one, "
            "end its name in .adjlist. If not, add a header such as source,target,weight."
        )
    return start, (0, 1)


def _lists_neighbours(rows: Rows, ends: set[str], *, numbered: bool) -> bool:
    """Tell whether the cells after the first two are more ids, and not weights or labels."""
    further = {cell for row in rows for cell in row[2:] if cell}
    known = further & ends
    if not all(map(str.isdecimal, known)):
        return True
    # Weights and labels fill a whole column. Further neighbours leave the rows uneven.
    is_uneven = len({sum(map(bool, row)) for row in rows} - {1}) > 1
    has_id = any(cell.isdecimal() if numbered else not NUMBER.fullmatch(cell) for cell in further)
    return is_uneven and (has_id or bool(known))


def _is_two_mode(rows: Rows) -> bool:
    """Tell whether a header is followed by rows that each hold a label and then only numbers."""
    if len(rows) < 3 or len(rows[1]) < 3 or NUMBER.fullmatch(rows[0][0]):
        return False
    cells = {cell for row in rows[1:] for cell in row[1:] if cell}
    if not all(map(NUMBER.fullmatch, cells)):
        return False
    is_named = not any(row[0].isdecimal() or not row[0] for row in rows[1:])
    return is_named or (cells <= {"0", "1"} and (not rows[0][0] or len(rows[1]) > 3))
