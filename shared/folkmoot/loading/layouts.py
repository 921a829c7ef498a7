"""The layouts in which a JSON or YAML file holds people."""

import logging
import re
from typing import Any, NamedTuple

from folkmoot.domain.base import Json
from folkmoot.domain.plain_data import MAX_VALUES
from folkmoot.errors import InputError
from folkmoot.loading.agent_fields import inner_name, is_heading, normalised

_GROUP_KEY = re.compile(
    "agents|personas|persons?|people|profiles|users|members|characters|participants|respondents"
    "|records|rows|items|data"
)
_GROUP_SUFFIX = re.compile(".+(people|agents|personas|characters)")
_CARD_FIELDS = ("name", "description", "personality", "scenario", "first_mes", "mes_example")

log = logging.getLogger(__name__)


class People(NamedTuple):
    """A record for each person in a file, the name of its layout, and the keys that it drops."""

    layout: str
    records: list[Any]
    left_out: tuple[str, ...] = ()


def find_people(document: Any, source: str) -> People:
    """Take a list, a group under a key, a mapping by id, a table, a card, or one person."""
    if isinstance(document, list):
        return _cards(document) or People("a list of people", document)
    if not isinstance(document, dict):
        return People("one person", [document])
    if card := _cards([document]):
        return card
    is_person = any(map(is_heading, document))
    if key := _group_key(document, is_person, source):
        layout, records, left_out = find_people(document[key], source)
        others = [other for other in document if other != key]
        return People(f"{layout} under `{key}`", records, (*left_out, *others))
    if not document or ("nodes" in document and not document.keys().isdisjoint({"links", "edges"})):
        return People("no people", [])
    if not is_person and _is_group(document):
        return People("people by id or name", [_keyed(*entry) for entry in document.items()])
    if rows := _by_column(document) or _by_row(document):
        return People("a table from pandas", rows)
    if not is_person and not inner_name(document):
        _warn_if_several(document, source)
    return People("one person", [document])


def _group_key(document: Json, is_person: bool, source: str) -> str | None:
    """Return the key that the people are under, if they are under one."""
    for key, value in document.items():
        if normalised(key) in ("agents", "personas") and isinstance(value, list | dict):
            return key
        if len(document) == 1 and _are_people(value):
            return key
    if is_person:
        return None
    likely = _likely_keys(document)
    groups = _keys_of_groups(document, likely)
    if len(groups) > 1:
        raise InputError(
            f"{source} has several lists of people: {', '.join(groups)[:200]}. "
            "Put them in one list, with a `role` for each person."
        )
    if groups:
        return groups[0]
    # Under such a name, mappings are people even if their keys do not show it.
    for key in likely:
        value = document[key]
        is_list = isinstance(value, list) and all(isinstance(item, dict) for item in value)
        if is_list or (isinstance(value, dict) and len(document) == 1):
            return key
    return None


def _likely_keys(document: Json) -> list[str]:
    """List the keys whose names suggest people, such as `users`, or else such as `townspeople`."""
    plain = [key for key in document if _GROUP_KEY.fullmatch(normalised(key))]
    if plain or inner_name(document):
        return plain
    compound = [key for key in document if _GROUP_SUFFIX.fullmatch(normalised(key))]
    return [key for key in compound if _is_group(document[key])]


def _keys_of_groups(document: Json, likely: list[str]) -> list[str]:
    """List the likely keys that hold people. With none likely, all do or none does."""
    if not likely:
        return list(document) if all(map(_are_people, document.values())) else []
    of_lists = [key for key in likely if _are_people(document[key])]
    return of_lists or [key for key in likely if _is_group(document[key])]


def _is_group(value: object) -> bool:
    """Tell whether this holds people, in a list or by id."""
    if not isinstance(value, dict):
        return _are_people(value)
    # The sections of one person often share a key too, so that alone does not show several.
    entries = list(value.values())
    return _are_people(entries) or (all(map(_is_full_name, value)) and _share_most_keys(entries))


def _is_full_name(key: str) -> bool:
    words = key.split()
    return len(words) > 1 and words[0][0].isupper() and words[-1][0].isupper()


def _share_most_keys(entries: list[Any]) -> bool:
    if len(entries) < 2 or not all(isinstance(entry, dict) and entry for entry in entries):
        return False
    shared = set(entries[0]).intersection(*entries)
    return all(2 * len(shared) >= len(entry) for entry in entries)


def _are_people(values: object) -> bool:
    """Tell whether this is a list of mappings that have the same keys, or a person's keys."""
    if not (values and isinstance(values, list) and all(isinstance(v, dict) and v for v in values)):
        return False
    if len(values) > 1 and all(value.keys() == values[0].keys() for value in values):
        return True
    # CrewAI's agents have a backstory, and no name but their key.
    return all(
        any(map(is_heading, value)) or {"role", "backstory"} <= set(value) for value in values
    )


def _keyed(key: str, person: Json) -> Json:
    """Return `person` with its key as its name, if the key has capitals, or else as its id."""
    taken = set(map(normalised, person))
    label = "name" if key != key.lower() and "name" not in taken else "id"
    return {"key" if label in taken else label: key} | person


def _cards(items: list[Any]) -> People | None:
    """Read character cards, without their notes for readers and their settings for chat apps."""
    if not items or not all(map(_is_card, items)):
        return None
    cards = [item["data"] for item in items]
    left_out = dict.fromkeys(key for card in cards for key in card if key not in _CARD_FIELDS)
    return People("a character card", list(map(_card_record, cards)), tuple(left_out))


def _is_card(item: object) -> bool:
    if not isinstance(item, dict):
        return False
    return str(item.get("spec")).startswith("chara_card") and isinstance(item.get("data"), dict)


def _card_record(card: Json) -> Json:
    record = {key: str(card[key]) for key in _CARD_FIELDS if card.get(key)}
    names = {"char": record.get("name", "this character"), "user": "the other person"}
    return {
        key: re.sub(r"(?i)\{\{(char|user)\}\}", lambda found: names[found[1].lower()], text)
        for key, text in record.items()
    }


def _by_column(document: Json) -> list[Json]:
    """Read what pandas writes a column at a time: by row number, or as lists."""
    columns = list(document.values())
    if all(isinstance(c, dict) and c and all(map(str.isdecimal, c)) for c in columns):
        rows = dict.fromkeys(row for column in columns for row in column)
        if len(rows) * len(columns) <= MAX_VALUES:
            return [{key: column.get(row) for key, column in document.items()} for row in rows]
    is_named = any(is_heading(key) and normalised(key) != "persona" for key in document)
    if is_named and all(isinstance(c, list) and len(c) == len(columns[0]) for c in columns):
        return [dict(zip(document, row, strict=True)) for row in zip(*columns, strict=True)]
    return []


def _by_row(document: Json) -> list[Json]:
    """Read pandas' `split` layout, which has the headings apart from the rows."""
    headings, rows = document.get("columns"), document.get("data")
    if not (isinstance(headings, list) and isinstance(rows, list)):
        return []
    if not all(isinstance(row, list) and len(row) == len(headings) for row in rows):
        return []
    return [dict(zip(map(str, headings), row, strict=True)) for row in rows]


def _warn_if_several(document: Json, source: str) -> None:
    """Warn where a person without a name may really be several people."""
    groups = [key for key, value in document.items() if _is_group(value) and len(value) > 1]
    inner = [value for key, value in document.items() if _suggests_people(key)]
    named = [value for value in (document, *inner) if _is_keyed_by_names(value)]
    if groups:
        fix = f"If `{groups[0][:80]}` holds the people, rename it `people`."
    elif named:
        fix = f"For several, write each as `{next(iter(named[0]))[:80]}: {{persona: ...}}`."
    else:
        return
    log.warning("%s is read as one person. %s", source, fix)


def _suggests_people(key: str) -> bool:
    return any(words.fullmatch(normalised(key)) for words in (_GROUP_KEY, _GROUP_SUFFIX))


def _is_keyed_by_names(value: object) -> bool:
    """Tell whether this has only texts, or only mappings, under several keys with capitals."""
    if not isinstance(value, dict) or len(value) < 2:
        return False
    kinds = set(map(type, value.values()))
    return kinds in ({str}, {dict}) and all(key[:1].isupper() for key in value)
