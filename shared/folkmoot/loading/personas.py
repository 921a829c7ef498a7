"""Files of people: CSV, JSON, JSON Lines, YAML, or a folder of such files."""

import json
import logging
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from folkmoot.domain.base import Json
from folkmoot.domain.plain_data import check_plain
from folkmoot.domain.population import MAX_AGENTS
from folkmoot.errors import InputError, ScenarioError
from folkmoot.loading.agent_fields import is_heading, is_identity, normalised, split_key, to_agents
from folkmoot.loading.cells import AmbiguousNumberError, typed_details, typed_facts
from folkmoot.loading.document import parse_document
from folkmoot.loading.hidden_columns import refuse_unknown_columns, take_hidden
from folkmoot.loading.json_text import parse_json
from folkmoot.loading.layouts import People, find_people
from folkmoot.loading.readings import Reading
from folkmoot.loading.table import Table, parse_table
from folkmoot.loading.text import at_line, natural_key, read_file, unfenced

_TABLES = (".csv", ".tsv", ".tab")
_LINES = (".jsonl", ".ndjson")
_DOCUMENTS = (".json", ".jsonc", ".yaml", ".yml")
_FORMATS = "CSV, TSV, JSON, JSON Lines or YAML"
_ROWS = "`rows`"
_PROMPTED = ("name", "role", "persona", "memories", "voice", "stance", "mood", "prompt")
_WHOLE_WITH_POINT = re.compile(r"[0-9]+\.0")
_NOTES = r"\s*(?:(?://|#).*\n\s*)*"
_TWO_OBJECTS = re.compile(rf"{_NOTES}\{{.*\}}[ \t,]*\n{_NOTES}\{{")

log = logging.getLogger(__name__)


def read_people(
    path: Path, encoding: str | None = None, hidden: Sequence[str] = ()
) -> tuple[list[Json], Reading]:
    """Return the agents in a file or folder, with the columns that `hidden` names hidden.

    An id or a name that the file lacks is left out.
    """
    agents: list[Json] = []
    places: list[str] = []
    left_out: list[str] = []
    layouts, encodings = [], []
    for file in _files(path):
        text, file_encoding = read_file(file, encoding)
        people, file_places = _parse(unfenced(text), str(file), file.suffix.lower())
        if len(agents) + len(people.records) > MAX_AGENTS:
            raise InputError(f"{path} is over the limit of {MAX_AGENTS:,} people. Take a sample.")
        agents += _agents(list(map(_record, people.records, file_places)), hidden, str(file))
        places += file_places
        layouts.append(people.layout)
        encodings.append(file_encoding)
        left_out += people.left_out
    if not agents:
        raise InputError(f"{path} holds no people. Add some, as {_FORMATS}.")
    reading = Reading(
        path=str(path),
        layout="; ".join(dict.fromkeys(layouts)),
        encoding=", ".join(dict.fromkeys(encodings)),
        left_out=tuple(dict.fromkeys(left_out)),
        **_contents(agents),
    )
    _check_together(agents, places, hidden, reading)
    return agents, reading


def people_in_rows(rows: list[Any], hidden: Sequence[str]) -> tuple[list[Json], Reading]:
    """Return the agents in a scenario's own `rows`, which are read as a table's are."""
    if not 0 < len(rows) <= MAX_AGENTS:
        raise InputError(f"There are {len(rows):,} rows. Give from 1 to {MAX_AGENTS:,}.")
    places = [f"row {number}" for number in range(1, len(rows) + 1)]
    records = [
        {_folded(key): value for key, value in record.items() if value not in (None, "")}
        for record in map(_record, rows, places)
    ]
    agents = _agents(records, hidden, _ROWS)
    reading = Reading(path=_ROWS, layout="a table", encoding="", **_contents(agents))
    _check_together(agents, places, hidden, reading)
    return agents, reading


def _agents(records: list[Json], hidden: Sequence[str], source: str) -> list[Json]:
    split = [take_hidden(record, hidden) for record in records]
    shown = to_agents([record for record, _ in split], source)
    pairs = zip(shown, split, strict=True)
    return [agent | {"hidden": values} if values else agent for agent, (_, values) in pairs]


def _contents(agents: list[Json]) -> Json:
    """Return what a `Reading` says of the people: how many they are, and their columns."""
    return {
        "counts": {"people": len(agents)},
        "details": _keys(_details(agent) for agent in agents),
        "private": _keys(agent.get("private", ()) for agent in agents),
        "hidden": _keys(agent.get("hidden", ()) for agent in agents),
    }


def _check_together(
    agents: list[Json], places: list[str], hidden: Sequence[str], reading: Reading
) -> None:
    """Refuse, or warn of, what is wrong with the people as a whole."""
    _refuse_repeated_ids(agents, places)
    _warn_of_near_roles(agents, reading.path)
    refuse_unknown_columns(hidden, reading.hidden, reading.details + reading.private, reading.path)


def _keys(mappings: Iterable[Iterable[str]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(key for mapping in mappings for key in mapping))


def _details(agent: Json) -> list[str]:
    """List the keys of `agent`, and of its persona, that go into its prompts."""
    keys = [key for key in _PROMPTED if agent.get(key)]
    if "id" in agent and "name" not in agent:
        keys.insert(0, "id")  # It stands in for the name.
    if isinstance(agent["persona"], dict):
        return [key for key in keys if key != "persona"] + list(agent["persona"])
    return keys


def _refuse_repeated_ids(agents: list[Json], places: list[str]) -> None:
    seen: dict[str, str] = {}
    for agent, where in zip(agents, places, strict=True):
        if "id" in agent and seen.setdefault(agent["id"], where) != where:
            raise InputError(
                f"{where}: the id {agent['id'][:80]!r} is already used ({seen[agent['id']]}). "
                "Give each person an id of their own, or rename the column."
            )


def _warn_of_near_roles(agents: list[Json], source: str) -> None:
    spellings: dict[str, list[str]] = {}
    for role in dict.fromkeys(str(agent["role"]) for agent in agents if "role" in agent):
        spellings.setdefault(normalised(role), []).append(role)
    for roles in spellings.values():
        if len(roles) > 1:
            log.warning(
                "%s has the roles %s, which count as different roles. If they are one, spell "
                "them alike, or naming one will leave out those who have another.",
                source,
                ", ".join(map(repr, roles[:10])),
            )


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


def _parse(text: str, source: str, suffix: str) -> tuple[People, list[str]]:
    """Return the people in a file's text, and the words that point to each in a message."""
    if not text.strip():
        raise InputError(f"{source} is empty. Add some people, as {_FORMATS}.")
    is_document = suffix in (*_LINES, *_DOCUMENTS) or text.lstrip().startswith(("{", "[", "- "))
    if suffix in _TABLES or not is_document:
        return _parse_table(text, source, suffix)
    if _TWO_OBJECTS.match(text) or (suffix in _LINES and text.lstrip().startswith('"')):
        return _parse_json_lines(text, source)
    people = find_people(parse_document(text, source), source)
    return people, [f"{source}, item {index + 1}" for index in range(len(people.records))]


def _parse_table(text: str, source: str, suffix: str) -> tuple[People, list[str]]:
    table = parse_table(text, source)
    if not any(map(is_heading, table.columns)) and not table.left_out:
        if suffix not in _TABLES:
            raise InputError(f"{source} has no header such as name or persona. Use {_FORMATS}.")
        header = ", ".join(table.columns)[:80]
        log.warning("%s has no names or ids. Its header is read as: %s", source, header)
    people = People(table.layout, _table_records(table, source), table.left_out)
    return people, [at_line(source, line) for line in table.lines]


def _parse_json_lines(text: str, source: str) -> tuple[People, list[str]]:
    lines = {
        at_line(source, number): line
        for number, line in enumerate(text.split("\n"), 1)
        if line.strip() and not line.lstrip().startswith(("//", "#"))
    }
    places = list(lines)[: MAX_AGENTS + 1]
    return People("JSON Lines", [_json_line(lines[where], where) for where in places]), places


def _record(person: object, where: str) -> Json:
    if isinstance(person, str) and person.strip():
        return {"persona": person}
    if not isinstance(person, dict):
        found = json.dumps(person)[:40]
        raise InputError(f"{where}: a person is a mapping or a text, not {found}.")
    return person


def _json_line(line: str, where: str) -> Any:
    try:
        return check_plain(parse_json(line.rstrip(", \t"), ""))
    except ScenarioError as error:
        raise ScenarioError(error.problem, error.place, where) from None
    except json.JSONDecodeError as error:
        raise InputError(
            f"{where}: this is not valid JSON at column {error.colno}. "
            "Write one whole object on each line."
        ) from None


def _table_records(table: Table, source: str) -> list[Json]:
    records: list[Json] = [{} for _ in table.lines]
    keys = [_folded(heading) for heading in table.columns]
    if _are_gephi_nodes(table):
        keys[1] = "name"
    for key, (heading, cells) in zip(keys, table.columns.items(), strict=True):
        key = key if keys.count(key) == 1 else heading
        try:
            values = _column(key, cells, table.delimiter)
        except AmbiguousNumberError as error:
            where = at_line(source, table.lines[error.row])
            raise InputError(f"{where}, column {heading[:80]!r}: {error}") from None
        for record, value in zip(records, values, strict=True):
            if value != "":
                record[key] = value
    return records


def _are_gephi_nodes(table: Table) -> bool:
    """Tell Gephi's `Id,Label`, where the label is a name, from a label that is a category."""
    headings = list(map(normalised, table.columns))
    has_names = any(is_identity(heading) and heading != "persona" for heading in headings[2:])
    if headings[:2] != ["id", "label"] or has_names:
        return False
    labels = list(table.columns.values())[1]
    are_distinct = len(set(labels)) == len(labels) and not any(map(str.isdecimal, labels))
    return are_distinct or list(table.columns)[:2] == ["Id", "Label"]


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
    if cell.startswith(("[", "{")):
        with suppress(ScenarioError):
            return parse_document(cell, "")
    return cell
