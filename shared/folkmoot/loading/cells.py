"""The numbers and booleans in a column of text, read without guessing what 1,234 means."""

import re
from contextlib import suppress

Cell = str | int | float | bool
_Readings = tuple[int | float | None, int | float | None]

_GAPS = " \xa0\u202f'’"
_WHOLE = re.compile(r"-?(?:0|[1-9][0-9]{0,14})")
_MISSING = re.compile(r"|-|n/?a|nan|null|#[a-z/0]+[!?]?", re.I)
_ASCII = str.maketrans("０１２３４５６７８９．，－−", "0123456789.,--")
_BOOLEANS = {"true": True, "false": False}
_NO_NUMBER = (None, None)


class AmbiguousNumberError(ValueError):
    """A cell means one number with a decimal point, and another with a decimal comma."""

    def __init__(self, row: int, cell: str) -> None:
        self.row = row
        whole, part = re.split("[.,]", cell.translate(_ASCII), maxsplit=1)
        super().__init__(
            f"{cell!r} may be {whole}{part} or a number with three decimals. "
            f"Write {whole}{part}, or {cell}0 for the decimal."
        )


def _style(point: str, groups: str) -> re.Pattern[str]:
    whole = rf"0|[1-9][0-9]{{0,14}}|[1-9][0-9]{{0,2}}(?:[{groups}{_GAPS}][0-9]{{3}}){{1,4}}"
    return re.compile(rf"(-?)({whole})(?:[{point}]([0-9]{{1,20}}))?([eE][-+][0-9]{{1,2}})?")


_POINT, _COMMA = _style(".", ","), _style(",", ".")


def typed_details(cells: list[str], delimiter: str) -> list[Cell]:
    """Return numbers or booleans if the whole column clearly holds them, else the text."""
    filled = {cell for cell in cells if not _MISSING.fullmatch(cell)}
    if filled and all(cell.lower() in _BOOLEANS for cell in filled):
        return [_BOOLEANS.get(cell.lower(), "") for cell in cells]
    if all(_readings(cell) != _NO_NUMBER for cell in filled):
        with suppress(AmbiguousNumberError):
            return typed_facts(cells, delimiter)
    return list(cells)


def typed_facts(cells: list[str], delimiter: str) -> list[Cell]:
    """Return each cell as the number or boolean that it is, and the others as text.

    Among numbers, a mark such as `n/a` or `#DIV/0!` is an empty cell.
    """
    if all(not cell or _WHOLE.fullmatch(cell) for cell in cells):
        return [int(cell) if cell else "" for cell in cells]
    readings = list(map(_readings, cells))
    marks = _decimal_marks(readings)
    has_numbers = any(reading != _NO_NUMBER for reading in readings)
    values: list[Cell] = []
    for row, (cell, (point, comma)) in enumerate(zip(cells, readings, strict=True)):
        if has_numbers and _MISSING.fullmatch(cell):
            values.append("")
        elif point is None:
            values.append(_BOOLEANS.get(cell.lower(), cell) if comma is None else comma)
        elif comma is None or comma == point:
            values.append(point)
        else:
            mark = _mark_of_ambiguous(row, cell, marks, delimiter)
            values.append(point if mark == "." else comma)
    return values


def _decimal_marks(readings: list[_Readings]) -> set[str]:
    """Return the decimal marks of those cells that can be read in one way only."""
    return {
        "," if point is None else "."
        for point, comma in readings
        if (point is None) != (comma is None)
    }


def _mark_of_ambiguous(row: int, cell: str, marks: set[str], delimiter: str) -> str:
    """Decide the decimal mark of a cell such as 1,234, by the `marks` of the rest of its column."""
    if len(marks) == 1:
        return next(iter(marks))
    # Where commas separate the cells, a point is a decimal point.
    if not marks and delimiter == "," and "." in cell:
        return "."
    raise AmbiguousNumberError(row, cell)


def _readings(cell: str) -> _Readings:
    """Return the number that `cell` is with a decimal point, and with a decimal comma."""
    cell = cell.translate(_ASCII)
    return _number(_POINT.fullmatch(cell)), _number(_COMMA.fullmatch(cell))


def _number(match: re.Match[str] | None) -> int | float | None:
    if not match:
        return None
    sign, whole, part, exponent = match.groups("")
    digits = sign + re.sub(r"\D", "", whole)
    return float(f"{digits}.{part}{exponent}") if part or exponent else int(digits)
