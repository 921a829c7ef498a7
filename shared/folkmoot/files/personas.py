"""Read agents from CSV, JSON, JSON Lines, YAML, or a folder of such files."""

import json
import re
from pathlib import Path
from typing import Any

from folkmoot.domain.agents import name_agents
from folkmoot.domain.base import Json
from folkmoot.errors import InputError, ScenarioError
from folkmoot.files import plain
from folkmoot.files.cells import AmbiguousNumberError, typed_details, typed_facts
from folkmoot.files.document import parse_document
from folkmoot.files.json_text import parse_json
from folkmoot.files.records import is_heading, is_identity, split_key, to_agents, word
from folkmoot.files.table import Table, parse_table
from folkmoot.files.text import natural_key, read_text, unfenced

MAX_AGENTS = 100_000

_TABLES = (".csv", ".tsv", ".tab")
_LINES = (".jsonl", ".ndjson")
_DOCUMENTS = (".json", ".jsonc", ".yaml", ".yml")
_FORMATS = "CSV, TSV, JSON, JSON Lines or YAML"
_LISTS: tuple[str, ...]
_LISTS = ("agents", "personas", "person", "persons", "people", "profiles", "users", "members")
_LISTS += ("characters", "participants", "respondents", "records", "rows", "items", "data")
_WHOLE_WITH_POINT = re.compile(r"[0-9]+\.0")
_NOTES = r"\s*(?:(?://|#).*\n\s*)*"
_TWO_OBJECTS = re.compile(rf"{_NOTES}\{{.*\}}[ \t,]*\n{_NOTES}\{{")

Located = list[tuple[str, Json]]
"""Records or agents, each with the words that point to it in a message."""


def read_agents(path: Path | str) -> list[Json]:
    """Return the agents in a file or folder, each with an `id`, a `name` and a `persona`."""
    return name_agents(read_entries(Path(path)))


def read_entries(path: Path) -> list[Json]:
    """Like `read_agents`, but leave out the ids and names that would have to be made up."""
    agents: Located = []
    for file in _files(path):
        records = _records(file)
        if len(agents) + len(records) > MAX_AGENTS:
            raise InputError(f"{path} is over the limit of {MAX_AGENTS:,} people. Take a sample.")
        try:
            made = to_agents([record for _, record in records])
        except InputError as error:
            raise InputError(f"{file}: {error}") from None
        agents += [(where, agent) for (where, _), agent in zip(records, made, strict=True)]
    if not agents:
        raise InputError(f"{path} holds no people. Add some, as {_FORMATS}.")
    seen: dict[str, str] = {}
    for where, agent in agents:
        if "id" in agent and seen.setdefault(agent["id"], where) != where:
            raise InputError(
                f"{where}: the id {agent['id'][:80]!r} is already used ({seen[agent['id']]}). "
                "Give each person an id of their own, or rename the column."
            )
    return [agent for _, agent in agents]


def _files(path: Path) -> list[Path]:
    try:
        if not path.is_dir():
            return [path]
        files = [
            file
            for file in path.iterdir()
            if file.suffix.lower() in (*_TABLES, *_LINES, *_DOCUMENTS)
            and not file.name.startswith((".", "~$"))
            and not file.is_dir()
        ]
    except OSError as error:
        raise InputError(f"Cannot read {str(path)[:300]}: {error.strerror}.") from None
    return sorted(files, key=natural_key)


def _records(path: Path) -> Located:
    text, source, suffix = unfenced(read_text(path)), str(path), path.suffix.lower()
    if not text.strip():
        raise InputError(f"{source} is empty. Add some people, as {_FORMATS}.")
    if suffix in _TABLES or (
        suffix not in (*_LINES, *_DOCUMENTS) and not text.lstrip().startswith(("{", "[", "- "))
    ):
        table = parse_table(text, source, is_heading)
        if suffix not in _TABLES and not any(map(is_heading, table.columns)):
            raise InputError(f"{source} has no header such as name or persona. Use {_FORMATS}.")
        return _table_records(table, source)
    if _TWO_OBJECTS.match(text) or (suffix in _LINES and text.lstrip().startswith('"')):
        return _line_records(text, source)
    people = _people(parse_document(text, source))
    places = (f"{source}, item {number}" for number in range(1, len(people) + 1))
    return [_located(where, person) for where, person in zip(places, people, strict=True)]


def _located(where: str, person: object) -> tuple[str, Json]:
    if isinstance(person, str) and person.strip():
        return where, {"persona": person}
    if not isinstance(person, dict):
        raise InputError(
            f"{where}: a person is a mapping or a text, not {json.dumps(person)[:40]}."
        )
    return where, person


def _line_records(text: str, source: str) -> Located:
    records: Located = []
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip() or line.lstrip().startswith(("//", "#")):
            continue
        where = plain.at_line(source, number)
        try:
            records.append(_located(where, parse_json(line.rstrip(", \t"), "")))
        except ScenarioError as error:
            raise ScenarioError(error.problem, error.place, where) from None
        except json.JSONDecodeError as error:
            raise InputError(
                f"{where}: this is not valid JSON at column {error.colno}. "
                "Write one whole object on each line."
            ) from None
        if len(records) > MAX_AGENTS:
            break
    return records


def _people(document: Any) -> list[Any]:
    """Find the people in a parsed file: a list, a list under a key, a mapping by id, or one."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    personal = any(map(is_heading, document))
    for key, value in document.items():
        certain = word(key) in ("agents", "personas")
        if certain or (not personal and word(key) in _LISTS):
            if isinstance(value, list) and (certain or all(isinstance(v, dict) for v in value)):
                return value
            if isinstance(value, dict) and (certain or len(document) == 1):
                return _people(value)
    values = list(document.values())
    if not values or ("nodes" in document and not document.keys().isdisjoint({"links", "edges"})):
        return []
    if len(values) == 1 and isinstance(values[0], list) and _are_people(values[0]):
        return values[0]
    if not personal and _are_people(values):
        return [_keyed(key, person) for key, person in document.items()]
    if all(isinstance(v, dict) and v and all(map(str.isdecimal, v)) for v in values):
        # pandas writes a column at a time unless told otherwise.
        rows = dict.fromkeys(row for column in values for row in column)
        if len(rows) * len(values) <= plain.MAX_VALUES:
            return [{key: column.get(row) for key, column in document.items()} for row in rows]
    return [document]


def _are_people(values: list[Any]) -> bool:
    if not values or not all(isinstance(value, dict) and value for value in values):
        return False
    alike = len(values) > 1 and all(value.keys() == values[0].keys() for value in values)
    return alike or all(any(map(is_heading, value)) for value in values)


def _keyed(key: str, person: Json) -> Json:
    taken = {word(name) for name in person}
    label = "name" if key != key.lower() and "name" not in taken else "id"
    return ({label: key} if label not in taken else {"key": key}) | person


def _table_records(table: Table, source: str) -> Located:
    records: list[Json] = [{} for _ in table.lines]
    keys = [_folded(heading) for heading in table.columns]
    for key, (heading, cells) in zip(keys, table.columns.items(), strict=True):
        key = key if keys.count(key) == 1 else heading
        try:
            values = _column(key, cells, table.delimiter)
        except AmbiguousNumberError as error:
            where = plain.at_line(source, table.lines[error.row])
            raise InputError(f"{where}, column {heading[:80]!r}: {error}") from None
        for record, value in zip(records, values, strict=True):
            if value != "":
                record[key] = value
    places = (f"{source}, line {line}" for line in table.lines)
    return list(zip(places, records, strict=True))


def _folded(heading: str) -> str:
    """Lower `AGE` and `Age`, so that expressions can rely on `age`, but keep `maxPrice`."""
    return ".".join(
        part.lower() if part.isupper() or part.istitle() or part == part.capitalize() else part
        for part in heading.split(".")
    )


def _column(key: str, cells: list[str], delimiter: str) -> list[Any]:
    head, inner = split_key(key)
    if inner and head != "persona":
        return typed_facts(cells, delimiter)
    if head in ("private", "sampling", "memories", "voice"):
        return [_structure(cell) for cell in cells]
    if is_identity(key):
        # pandas writes the id 7 as 7.0 once its column has had a gap.
        return [cell[:-2] if _WHOLE_WITH_POINT.fullmatch(cell) else cell for cell in cells]
    return typed_details(cells, delimiter)


def _structure(cell: str) -> Any:
    """Read a cell that holds a JSON list or mapping; any other cell is text."""
    if not cell.startswith(("[", "{")):
        return cell
    try:
        return parse_document(cell, "")
    except ScenarioError:
        return cell
