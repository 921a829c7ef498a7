"""Which key of a record about a person becomes which field of an agent."""

import re
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

from folkmoot.domain.base import Json
from folkmoot.errors import InputError

# Headings are compared without case or punctuation; the earlier one in each list wins.
_NAMES: tuple[str, ...]
_NAMES = ("name", "fullname", "realname", "agentname", "personaname", "displayname")
_NAMES += ("charactername", "participantname", "respondentname", "姓名", "名字", "名前", "이름")
_NAMES += ("имя", "nombre", "nome", "nom", "naam", "namn", "navn")
_FIRST_NAMES = ("firstname", "givenname", "forename", "first", "given", "vorname", "prénom")
_LAST_NAMES = ("lastname", "familyname", "surname", "last", "family", "nachname")
_HANDLES = ("nickname", "username", "screenname")
_IDS = ("id", "agentid", "personaid", "personid", "participantid", "respondentid", "userid")
# In a file, any other key of an agent is a detail of the persona.
_OWN_KEYS = frozenset(
    {"id", "name", "role", "persona", "private", "memories", "voice", "stance", "mood", "prompt"}
    | {"model", "sampling", "driver", "program", "deadline"}
)
_SETTINGS = _OWN_KEYS - {"id", "name", "persona"}
_HEADINGS = frozenset({*_NAMES, *_FIRST_NAMES, *_LAST_NAMES, *_HANDLES, *_IDS, "persona", "age"})
_OMITTED_IF_EMPTY = ("id", "name", "private")
_DRIVERS = ("model", "human", "external")
_UNPRINTABLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x1f\x7f-\x9f]")
_DOTTED = re.compile(r"(private|persona|sampling|hidden(?=\.\S)) *[.:] *(.+)", re.I | re.S)


@lru_cache(maxsize=8192)
def normalised(key: str) -> str:
    """Return `key` without case, spaces or punctuation: `Full Name` gives `fullname`."""
    return re.sub(r"[\W_]", "", key.casefold())


@lru_cache(maxsize=8192)
def split_key(key: str) -> tuple[str, str]:
    """Return `private.budget` as ("private", "budget"), and `Age` as ("age", "")."""
    match = _DOTTED.fullmatch(key.strip())
    return (match[1].lower(), match[2]) if match else (normalised(key), "")


def is_heading(key: str) -> bool:
    """Tell whether `key` is a word that a record about a person is likely to use."""
    if len(key) > 100:
        return False
    head, inner = split_key(key)
    return head in _HEADINGS or bool(inner and " " not in inner)


def is_identity(key: str) -> bool:
    """Tell whether `key` may hold an id or a name, which stay text even if made of digits."""
    return normalised(key) in _HEADINGS - {"age"}


def to_agents(records: list[Json], source: str) -> list[Json]:
    """Return an agent for each record of one file. An id or a name that it lacks is left out."""
    keys = {key for record in records for key in record}
    _refuse_misspelt_private(records, keys, source)
    has_settings, id_keys = _is_written_as_agents(records, keys), _id_keys(records, keys)
    return [_agent(record, has_settings, id_keys) for record in records]


def _refuse_misspelt_private(records: list[Json], keys: set[str], source: str) -> None:
    """Refuse a misspelt `private`, which would be taken for a detail and shown to others."""
    for key in sorted(keys):
        head, dot, _ = key.partition(".")
        word = normalised(head)
        is_near = len(head) < 10 and get_close_matches(word, ["private"], cutoff=0.85)
        if word == "private" or not is_near:
            continue
        if dot or any(isinstance(record.get(key), dict) for record in records):
            raise InputError(
                f"{source}: {key[:80]!r} would be public. Did you mean 'private'? Or rename it."
            )


def _is_written_as_agents(records: list[Json], keys: set[str]) -> bool:
    """Tell a file written for Folkmoot from a survey that asks about a `model` or a `driver`."""
    heads = {split_key(key)[0] for key in keys}
    named = [key for key in keys if normalised(key) == "driver"]
    drivers = {str(record[key]).lower() for record in records for key in named if record.get(key)}
    # A near miss counts, so that the typo is reported and not taken for a detail.
    if not all(get_close_matches(driver[:20], _DRIVERS, cutoff=0.75) for driver in drivers):
        return False
    if not heads <= _OWN_KEYS:
        return "persona" in heads and bool(drivers or "sampling" in heads)
    return bool(drivers or heads & {"persona", "private", "memories", "sampling"})


def _id_keys(records: list[Json], keys: set[str]) -> list[str]:
    """Return the spellings of the id column. One like `user_id` counts only if it is unique."""
    for wanted in _IDS:
        found = sorted(key for key in keys if normalised(key) == wanted)
        ids = [_text(record[key]) for record in records for key in found if key in record]
        if found and (wanted == "id" or (all(ids) and len(set(ids)) == len(records))):
            return found
    return []


def _agent(record: Json, has_settings: bool, id_keys: list[str]) -> Json:
    own, details, private = _sort_keys(record, has_settings, id_keys)
    # A name at the top comes before one that is lifted from under `persona`.
    name = _take_name(details)
    details = _without_private(_flattened(details), private)
    name = name or _take_name(details) or inner_name(details)
    agent = {"id": None, "name": name, **own, "persona": _persona(details), "private": private}
    return {key: value for key, value in agent.items() if value or key not in _OMITTED_IF_EMPTY}


def _sort_keys(record: Json, has_settings: bool, id_keys: list[str]) -> tuple[Json, Json, Json]:
    """Divide a record into the agent's own keys, its persona's details and its private facts."""
    agent: Json = {}
    details: Json = {}
    private: Json = {}
    for key, value in record.items():
        head, inner = split_key(key)
        if head == "private":
            private |= {inner: value} if inner else _facts(value)
        elif inner and head == "persona":
            details[key if inner in record else inner] = value
        elif inner and has_settings:
            agent[head] = _facts(agent.get(head)) | {inner: value}
        elif key in id_keys and _text(value) and "id" not in agent:
            agent["id"] = _text(value)
        elif has_settings and head in _SETTINGS:
            if value is not None:
                agent[head] = _setting(head, value)
        elif head == "memories" and _is_lines(value):
            agent[head] = value
        else:
            details[key] = value
            if head == "role" and isinstance(value, str) and 0 < len(value.strip()) <= 64:
                agent[head] = value.strip()
    return agent, details, private


def _facts(value: object) -> Json:
    if isinstance(value, dict):
        return value
    return {} if value in (None, "") else {"private": value}


def _setting(key: str, value: object) -> object:
    if not isinstance(value, str):
        return value
    if key in ("memories", "voice"):
        return [line.strip() for line in value.split("\n") if line.strip()]
    return value.lower() if key == "driver" else value


def _is_lines(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(line, str) for line in value)


def _flattened(details: Json) -> Json:
    """Lift a mapping under `persona` to the top, unless that would overwrite a detail."""
    for key, value in details.items():
        if isinstance(value, dict) and normalised(key) == "persona":
            others = {name: item for name, item in details.items() if name != key}
            return others | value if others.keys().isdisjoint(value) else details
    return details


def _without_private(value: Any, private: Json) -> Any:
    """Move what is marked private, at any depth of `value`, into `private`."""
    if isinstance(value, list):
        return [_without_private(item, private) for item in value]
    if not isinstance(value, dict):
        return value
    kept = {}
    for key, item in value.items():
        head, inner = split_key(key)
        if head != "private":
            kept[key] = item if type(item) is str else _without_private(item, private)
            continue
        for name, fact in ({inner: item} if inner else _facts(item)).items():
            private[f"{name} {len(private) + 1}" if name in private else name] = fact
    return kept


def _persona(details: Json) -> Json | str:
    if len(details) == 1:
        [(key, value)] = details.items()
        if normalised(key) == "persona" and isinstance(value, str | None):
            return value or ""
    return details or ""


def _text(value: object) -> str:
    if isinstance(value, str):
        return " ".join(_UNPRINTABLE.sub(" ", value).split())
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value) if type(value) in (int, float) else ""


@lru_cache(maxsize=1024)
def _name_keys(keys: tuple[str, ...]) -> list[list[str]]:
    """List the groups of keys that could make up a name, best first."""
    spelt = {normalised(key): key for key in reversed(keys)}
    first, last = (
        [spelt[name] for name in names if name in spelt][:1]
        for names in (_FIRST_NAMES, _LAST_NAMES)
    )
    whole = [[spelt[name]] for name in _NAMES if name in spelt]
    handles = [[spelt[name]] for name in _HANDLES if name in spelt]
    # Alone, `first` or `family` is likelier to be about something else.
    if not (first and last):
        first, last = ([key for key in part if "name" in normalised(key)] for part in (first, last))
    return [*whole, first + last, *handles]


def _take_name(details: Json) -> str:
    """Remove the name from `details`, and return it."""
    for keys in _name_keys(tuple(details)):
        used = [key for key in keys if _text(details[key])]
        if used:
            return " ".join(_text(details.pop(key)) for key in used)
    return ""


def inner_name(details: Json) -> str:
    """Find a name one level down, but only where it cannot be a pet's or an employer's."""
    for key, value in details.items():
        holder = normalised(key) in ("name", "persona", "profile", "identity", "demographics")
        if holder and isinstance(value, dict) and (name := _take_name(dict(value))):
            return name
    return ""
