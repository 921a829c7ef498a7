"""Tables of people in CSV and TSV, as spreadsheets and survey tools save them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from folkmoot.domain.plain_data import MAX_VALUES, TOO_BIG
from folkmoot.errors import InputError
from folkmoot.loading.agent_fields import is_heading
from folkmoot.loading.surveys import metadata_columns, survey_header

MAX_COLUMNS = 5_000

Row = tuple[int, list[str]]
"""The line on which a row starts, and its cells."""

# On a tie the earlier wins: a comma is the likeliest of them to be part of the text.
_DELIMITERS = "\t;,|"
_SEP_LINE = re.compile(r'"?sep=([^\w\n"])"?[,;\t ]*\n', re.I)
_SAMPLE_ROWS = 50
_TOTAL = re.compile(r"((grand )?totals?|summe|gesamt|average|合计|总计):?", re.I)
_FOOTNOTE = re.compile(r"(source|note)s?: ", re.I)
_UNIT = re.compile(r"[-–—:]*|\(.{1,20}\)|\[.{1,20}\]|[%$€£]|years|kg|cm|km|m|s|USD|EUR")


class Table(NamedTuple):
    """Named columns of trimmed text, all as long as `lines`."""

    columns: dict[str, list[str]]
    lines: list[int]
    delimiter: str
    layout: str
    left_out: tuple[str, ...]


def parse_table(text: str, source: str) -> Table:
    """Find the table in `text`, between any titles above it and totals below."""
    delimiter, rows = _read_rows(text, source)
    start = _header_index([cells for _, cells in rows[:_SAMPLE_ROWS]])
    line, header = rows[start]
    if not any(map(is_heading, header)) and any(cell.isdecimal() for cell in header):
        raise InputError(
            f"{source}, line {line}: this looks like data, not a header. "
            "Add a first row that names the columns, like name,age,persona."
        )
    body = [row for row in rows[start + 1 :] if row[1] != header]
    _fit_to_width(body, len(header), delimiter, source)
    header, extra_rows = survey_header(header, [cells for _, cells in body])
    body = _without_notes(body[extra_rows:])
    columns = _columns(header, body)
    metadata = metadata_columns(list(columns), 1 + extra_rows)
    layout = f"a table with its header on line {line}"
    if extra_rows or metadata:
        layout = "a survey export" + (f" with {1 + extra_rows} header rows" if extra_rows else "")
    columns = {heading: cells for heading, cells in columns.items() if heading not in metadata}
    return Table(columns, [line for line, _ in body], delimiter, layout, tuple(metadata))


def _read_rows(text: str, source: str) -> tuple[str, list[Row]]:
    """Return the delimiter, which Excel's `sep=` line may declare, and at least one row."""
    if declared := _SEP_LINE.match(text):
        delimiter, text = declared[1], "\n" + text[declared.end() :]
    else:
        delimiter = _delimiter(text[:1_000_000])
    if text.count(delimiter) + text.count("\n") > MAX_VALUES:
        raise InputError(f"{source}: {TOO_BIG}")
    rows = split_rows(text, delimiter, source)
    if not rows:
        raise InputError(f"{source} is empty. Write a header row, and then a row for each person.")
    return delimiter, rows


def _fit_to_width(body: list[Row], width: int, delimiter: str, source: str) -> None:
    """Pad or cut each row to the header's width, and refuse one that would lose a value."""
    if width > MAX_COLUMNS or width * len(body) > MAX_VALUES:
        raise InputError(
            f"{source} is over the limit of {MAX_COLUMNS:,} columns or {MAX_VALUES:,} cells. "
            "Make it smaller."
        )
    for line, cells in body:
        if any(cells[width:]):
            raise InputError(
                f"{source}, line {line}: this row has {len(cells)} cells, and the header has "
                f"{width}. Put quotes around text that holds {delimiter!r}, or name the column."
            )
        cells[width:] = []
        cells += [""] * (width - len(cells))


def _without_notes(body: list[Row]) -> list[Row]:
    """Drop a row of units under the header, and totals or a note below the table."""
    if len(body) > 1 and all(map(_UNIT.fullmatch, body[0][1])):
        body = body[1:]
    if len(body) > 1:
        label, *figures = filter(None, body[-1][1])
        is_total = _TOTAL.fullmatch(label) and not any(map(str.isalpha, "".join(figures)))
        if is_total or (_FOOTNOTE.match(label) and not figures):
            body = body[:-1]
    return body


def _columns(header: list[str], body: list[Row]) -> dict[str, list[str]]:
    columns: dict[str, list[str]] = {}
    for index, heading in enumerate(header):
        cells = [row[index] for _, row in body]
        if not any(cells) or (not heading and not columns and _counts_rows(cells)):
            continue
        name = base = " ".join(heading.split()) or f"column {len(columns) + 1}"
        copies = 1
        while name in columns:
            copies += 1
            name = f"{base} {copies}"
        columns[name] = cells
    return columns


def _counts_rows(cells: list[str]) -> bool:
    """Recognise the unnamed index that pandas and R write."""
    first = 1 if cells[0] == "1" else 0
    return all(cell == str(number) for number, cell in enumerate(cells, first))


def _rows(text: str, delimiter: str, *, strict: bool, quoted: bool = True) -> Iterator[Row]:
    """Yield the rows up to the first bad one. If `strict`, raise `csv.Error` with its line."""
    reader = csv.reader(
        io.StringIO(text),
        delimiter=delimiter,
        skipinitialspace=True,
        strict=strict,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
    )
    line = 1
    try:
        for row in reader:
            if any(cells := list(map(str.strip, row))):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        if strict:
            raise csv.Error(line) from None


def split_rows(text: str, delimiter: str, source: str) -> list[Row]:
    """Return the rows of `text` that are not empty, with their cells trimmed."""
    with suppress(csv.Error):
        return list(_rows(text, delimiter, strict=True))
    unpadded = re.sub(rf'"[ \xa0]+(?={re.escape(delimiter)}|$)', '"', text, flags=re.M)
    try:
        return list(_rows(unpadded, delimiter, strict=True))
    except csv.Error as error:
        line = error.args[0]
    # Many programs write TSV with no quoting at all, so that a quote there is just text.
    if delimiter == "\t":
        rows = list(_rows(text, delimiter, strict=False, quoted=False))
        if len({len(cells) for _, cells in rows}) == 1 and rows[-1][0] > text.strip().count("\n"):
            return rows
    raise InputError(
        f"{source}, line {line}: a quote in this row is not closed, or a cell is over "
        f"{csv.field_size_limit():,} characters. Inside a quoted cell, write a quote twice."
    )


def _delimiter(text: str) -> str:
    def fit(delimiter: str) -> tuple[bool, int]:
        rows = [cells for _, cells in islice(_rows(text, delimiter, strict=False), _SAMPLE_ROWS)]
        wide = [cells for cells in rows if len(cells) > 1]
        headed = any(is_heading(cell) for cells in wide for cell in cells)
        return headed, max(Counter(map(len, wide)).values(), default=0)

    best = max(_DELIMITERS, key=fit)
    # Under a lone heading such as `persona`, a comma is part of a sentence.
    if not fit(best)[0] and is_heading(text.lstrip().partition("\n")[0].strip(' "')):
        return "\x1f"
    return best


def _header_index(rows: list[list[str]]) -> int:
    """Skip the titles and notes above the header, which fill fewer cells than it does."""
    filled = [sum(map(bool, cells)) for cells in rows]
    widest = max(filled)
    last = filled.index(widest) if widest > 1 else min(len(rows) - 1, 5)
    headed = [
        index
        for index in range(last + 1)
        if filled[index] >= min(widest, 2) and any(map(is_heading, rows[index]))
    ]
    if headed:
        return max(headed, key=lambda index: sum(map(is_heading, rows[index])))
    usual = Counter(filled).most_common(1)[0][0]
    # A header may be one cell short, as it leaves the corner above the rows' labels empty.
    return next(
        index
        for index, count in enumerate(filled)
        if count >= usual or (count == usual - 1 and count >= 2 and not rows[index][0])
    )
