"""Plain JSON values, and the limits that every document is held to."""

import datetime
import enum
import json
import math
import numbers
from collections.abc import Iterator, Mapping
from decimal import Decimal
from pathlib import PurePath
from typing import Any

from folkmoot.errors import ScenarioError

MAX_CHARACTERS = 64 * 2**20
MAX_VALUES = 5_000_000
MAX_DEPTH = 50
MAX_DIGITS = 40

TOO_DEEP = f"This is nested more than {MAX_DEPTH} levels deep. Flatten it."
TOO_LONG = f"This number has more than {MAX_DIGITS} digits. Put it in quotes to keep it as text."
TOO_BIG = (
    f"This is over the limit of {MAX_CHARACTERS >> 20} MB or {MAX_VALUES:,} values. "
    "Make it smaller."
)
NOT_FINITE = "NaN and infinity are not allowed. Write a finite number, null, or text in quotes."

_LARGEST = 10**MAX_DIGITS


def check_plain(value: object) -> Any:
    """Return a copy of `value` that holds only JSON values under text keys, within the limits."""
    return _Copier().copy(value, 0)


class _Copier:
    """One copy of a value, which counts its size as it goes."""

    def __init__(self) -> None:
        self.values = self.characters = 0

    def copy(self, value: Any, depth: int) -> Any:
        kind = type(value)
        if kind is str:
            self.characters += len(value)
            if self.characters > MAX_CHARACTERS:
                raise ScenarioError(TOO_BIG)
            return value if value.isascii() else _whole_characters(value)
        if kind is int:
            if not -_LARGEST < value < _LARGEST:
                raise ScenarioError(TOO_LONG)
        elif kind is float:
            if not math.isfinite(value):
                raise ScenarioError(NOT_FINITE)
        elif kind is dict or kind is list:
            return self._container(value, depth)
        elif value is not None and kind is not bool:
            return self.copy(_nearest_plain(value), depth)
        return value

    def _container(self, value: dict[Any, Any] | list[Any], depth: int) -> Any:
        self.values += len(value)
        if self.values > MAX_VALUES:
            raise ScenarioError(TOO_BIG)
        if depth >= MAX_DEPTH:
            raise ScenarioError(TOO_DEEP)
        if isinstance(value, list):
            return self._list(value, depth + 1)
        return self._mapping(value, depth + 1)

    def _list(self, value: list[Any], depth: int) -> list[Any]:
        items: list[Any] = []
        try:
            for item in value:
                items.append(self.copy(item, depth))
        except ScenarioError as error:
            raise _within(len(items), error) from None
        return items

    def _mapping(self, value: dict[Any, Any], depth: int) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        for key, item in value.items():
            name = "?"  # Its place in an error, if the key itself is at fault.
            try:
                name = self.copy(key, depth) if type(key) is str else self._key(key, depth)
                if name in entries:
                    raise ScenarioError("This key is given twice. Remove one.")
                entries[name] = self.copy(item, depth)
            except ScenarioError as error:
                raise _within(name[:80], error) from None
        return entries

    def _key(self, key: object, depth: int) -> str:
        name = self.copy(key, depth)
        if name is None or isinstance(name, list | dict):
            raise ScenarioError(f"A {type(key).__name__} cannot be a key. Use text.")
        return str(name).lower() if isinstance(name, bool) else str(name)


def _within(step: str | int, error: ScenarioError) -> ScenarioError:
    return ScenarioError(error.problem, (step, *error.place)[:8])


def _whole_characters(text: str) -> str:
    """Return `text` with each pair of surrogates joined, as YAML leaves an escaped emoji."""
    try:
        return text.encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeDecodeError:
        raise ScenarioError(
            "This text holds half a character (a lone surrogate such as \\ud83d). Remove it."
        ) from None


def _rows_of(frame: Any) -> object:
    try:
        return json.loads(frame.to_json(orient="records", date_format="iso", double_precision=15))
    except (ValueError, OverflowError) as error:
        raise ScenarioError(f"This DataFrame cannot be read ({error}). Mend that.") from None


def _nearest_plain(value: object) -> object:
    match value:
        case enum.Enum():
            return value.value
        case str():
            return "".join(value)
        case PurePath():
            return str(value)
        case datetime.date() | datetime.time():
            return value.isoformat()
        case numbers.Integral():
            return int(value)
        case numbers.Real() | Decimal():
            return float(value)
        case Mapping():
            return dict(value)
        case list() | tuple() | range():
            return list(value[: MAX_VALUES + 1])
    if type(value).__name__ == "DataFrame" and hasattr(value, "to_json"):
        return {"rows": _rows_of(value)}
    if type(value).__module__ == "numpy" and hasattr(value, "tolist"):
        converted = value.tolist()
        if type(converted).__module__ != "numpy":
            return converted
    raise ScenarioError(
        f"A {type(value).__name__} cannot be stored. "
        "Use text, a number, a boolean, None, a list or a dict."
    )


def texts_in(value: Any) -> Iterator[str]:
    """Yield every text in a value, at any depth. The keys of mappings are left out."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from texts_in(part)
