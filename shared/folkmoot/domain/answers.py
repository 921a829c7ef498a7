"""Reads typed values out of loose replies, and judges them. Nothing is clamped or guessed."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from folkmoot.domain.base import Json
from folkmoot.domain.expressions import show
from folkmoot.domain.question import ANSWER, Posed, Slot
from folkmoot.domain.words import words

MAX_TEXT = 20_000

NUMBER = re.compile(
    r"(?<![\w.])(?:[-−][$€£]?)?(?:\d{1,3}(?:[, \u202f]\d{3}){1,5}|\d{1,18})(?!\d)(?:\.\d+)?"
    r"(?:k\b| (?:thousand|grand|million|billion)\b)?",
    re.IGNORECASE,
)
_SCALES = {"k": 3, "thousand": 3, "grand": 3, "million": 6, "billion": 9}
_NUMERAL = re.compile(r"-?\d{1,15}(?:\.\d+)?")
_EVERYDAY = ("no", "a", "i")
"""Options that are also the small words of any sentence, as in "I have no idea"."""
_DENIED = re.compile(r"\0 (?:is|s|was|would) (?:not|never) |\0 (?:isn|wasn|wouldn) t ")
_ASKED_BACK = re.compile(r"\W*\w+\?")
_LETTER = re.compile(r"\W*(?:option |answer:? )?\(?([a-z])(?:[).:]\W*|\W*)", re.IGNORECASE)
_NEGATIONS = frozenset(
    ["no", "not", "never", "neither", "nor", "t", "cannot", "except", "against", "error"]
)
_CLAUSE_END = re.compile(
    r", but\b|[,;:!?\n()，。；：！？—–]|\.(?!\w)| - |\b(?:because|since)\b", re.IGNORECASE
)
_CHOOSING = frozenset(
    re.findall(
        r"\w+",
        """a about am an answer approximately around at back be best bid certainly choice choose
        chose course d definitely eur final for from gbp gets give go going hear i is it let ll m
        move my next of offer option per pick picked please prefer price probably rate rating
        reply respond roughly s say score select should speak speaker support sure take that the
        then think this to usd vote voted voting we will winner with would 我 选 择 投 票 给""",
    )
)
_TRUTHS = {"true": True, "yes": True, "false": False, "no": False}


class AnswerError(ValueError):
    """A reply does not fit. The message is written for the agent that gave it."""


def number_in(token: str) -> float:
    """Return the value of a match of `NUMBER`."""
    scale = _SCALES.get(re.sub(r"[\W\d]", "", token).casefold(), 0)
    digits = re.sub(r"[^\d.-]", "", token.replace("−", "-"))
    return float(f"{digits}e{scale}")


def match_option(reply: str, options: Sequence[str]) -> str | None:
    """Return the one option that `reply` names, however it is decorated, or None."""
    if reply in options:
        return reply
    if all(map(_NUMERAL.fullmatch, options)) and any(map(str.isdigit, reply)):
        number = _lone_number(reply)
        return next((option for option in options if float(option) == number), None)
    spoken = f" {' '.join(words(reply))} "
    spelt = {option: f" {' '.join(words(option))} " for option in options}
    if exact := [option for option, form in spelt.items() if form == spoken]:
        if len(exact) > 1 or not spoken.strip():
            bare = reply.strip(" \n.*\"'`").casefold()
            exact = [option for option in exact if option.casefold() == bare]
        return exact[0] if len(exact) == 1 else None
    if letter := _LETTER.fullmatch(reply[:100]):
        return _by_letter(letter[1].lower(), options)
    # `reject_offer` is a name of its own, and no way to say `offer`.
    return None if reply.strip().isidentifier() and "_" in reply else _within(reply, spoken, spelt)


def _by_letter(letter: str, options: Sequence[str]) -> str | None:
    if lettered := [option for option in options if len(option) == 1 and option.isalpha()]:
        return next((option for option in lettered if option.lower() == letter), None)
    position = ord(letter) - ord("a")
    return options[position] if 0 <= position < len(options) else None


def _within(reply: str, spoken: str, spelt: Mapping[str, str]) -> str | None:
    """Return the one option that a sentence names, if its clause does no more than choose it."""
    named = []
    for option in sorted(spelt, key=lambda option: -len(spelt[option])):
        form = spelt[option].strip()
        if form in _EVERYDAY and not _stands_alone(form, reply):
            continue
        if form and spelt[option] in spoken:
            named.append(option)
            spoken = spoken.replace(spelt[option], " \0 ")
    if len(named) != 1:
        return None
    before, _, after = (part.split() for part in spoken.partition("\0"))
    if not before and named[0].lower() in _TRUTHS:
        return None if _DENIED.search(spoken) or _ASKED_BACK.match(reply) else named[0]
    if _DENIED.search(spoken) or (len(after) <= 2 and _NEGATIONS.intersection(after)):
        return None
    return named[0] if _only_chooses(reply, words(named[0])) else None


def _only_chooses(reply: str, choice: Sequence[str], unit: int = 0) -> bool:
    """Whether the clause with `choice` has only words such as "I pick", and `unit` more after it.

    "I oppose Ann" and "Retry in 3 s" name one too, and no list of such words could be complete.
    """
    said = [(word, n) for n, part in enumerate(_CLAUSE_END.split(reply)) for word in words(part)]
    for start in range(len(said) - len(choice) + 1):
        end = start + len(choice)
        if [word for word, _ in said[start:end]] == choice:
            before = {word for word, clause in said[:start] if clause == said[start][1]}
            after = {word for word, clause in said[end:] if clause == said[end - 1][1]}
            negated = _NEGATIONS.intersection(word for word, _ in said[max(start - 4, 0) : start])
            return not negated and before <= _CHOOSING and len(after - _CHOOSING) <= unit
    return False


def _stands_alone(word: str, reply: str) -> bool:
    goes_on = r"['’-]\w| +(?!(?:i|we|it|because|since|thanks?)\b)\w"
    return re.search(rf"\b{word}\b(?!{goes_on})", reply, re.IGNORECASE) is not None


def _lone_number(text: str) -> float | None:
    found = {number_in(token) for token in NUMBER.findall(text)}
    if len(found) != 1 or re.search(r"\d[eE][-+]?\d", text):
        return None
    return found.pop() if _only_chooses(NUMBER.sub(" 0 ", text), ["0"], unit=2) else None


def describe(slot: Slot) -> str:
    """Say what a slot accepts."""
    if slot.options is not None:
        return "one of: " + " | ".join(slot.options)
    if slot.type in ("text", "boolean"):
        return "text" if slot.type == "text" else "true or false"
    noun = "a whole number" if slot.type == "integer" else "a number"
    if slot.min is not None and slot.max is not None:
        return f"{noun} from {show(slot.min)} to {show(slot.max)}"
    if slot.min is not None:
        return f"{noun}, at least {show(slot.min)}"
    return noun if slot.max is None else f"{noun}, at most {show(slot.max)}"


def read_value(name: str, slot: Slot, raw: Any) -> Any:
    """Return `raw` as a value that fits `slot`, or raise AnswerError."""
    value = None if isinstance(raw, str) and len(raw) > MAX_TEXT else _read(slot, raw)
    if value is None:
        raise AnswerError(f"{name} must be {describe(slot)}.")
    return value


def read_fields(slots: Mapping[str, Slot], raw: Mapping[str, Any]) -> Json:
    return {name: read_value(name, slot, raw.get(name)) for name, slot in slots.items()}


def read_answer(posed: Posed, raw: Any) -> Any:
    if posed.single:
        value = raw.get(ANSWER) if isinstance(raw, dict) else raw
        return read_value("The answer", posed.slots[ANSWER], value)
    if not isinstance(raw, dict):
        raise AnswerError(f"The answer must be an object with {', '.join(posed.slots)}.")
    return read_fields(posed.slots, raw)


def _read(slot: Slot, raw: Any) -> Any:
    if not isinstance(raw, str | int | float):
        return None
    if slot.options is not None:
        if isinstance(raw, bool):
            return next((o for o in slot.options if _TRUTHS.get(o.lower()) is raw), None)
        return match_option(show(raw), slot.options)
    if slot.type == "text":
        return plain(show(raw)) or None
    if slot.type == "boolean":
        return _TRUTHS.get(match_option(show(raw), list(_TRUTHS)) or "")
    return _read_number(slot, raw)


def _read_number(slot: Slot, raw: str | float) -> float | None:
    if isinstance(raw, str):
        if slot.max is not None:
            raw = re.sub(rf"(?:/|out of) ?{re.escape(show(slot.max))}\b", "", raw)
        # Beyond this size, reading text as a float would change its last digits.
        if (found := _lone_number(raw)) is None or abs(found) >= 2**53:
            return None
        raw = found
    if isinstance(raw, bool) or not abs(raw) < 10**18:
        return None
    if (slot.min is not None and raw < slot.min) or (slot.max is not None and raw > slot.max):
        return None
    if slot.type == "integer":
        return int(raw) if raw == int(raw) else None
    return raw


def plain(text: str) -> str:
    """Return `text` trimmed and fit to store: half of a surrogate pair is replaced."""
    return (text if text.isascii() else text.encode(errors="replace").decode()).strip()


def json_schema(slots: Mapping[str, Slot]) -> Json:
    """Return the schema that every endpoint takes: flat, all required, nothing extra."""
    properties = {name: _property(slot) for name, slot in slots.items()}
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def _property(slot: Slot) -> Json:
    found = {
        "type": "string" if slot.type == "text" else slot.type,
        "enum": slot.options and list(slot.options),
        "minimum": slot.min,
        "maximum": slot.max,
    }
    return {key: value for key, value in found.items() if value is not None}
