"""Reads typed values out of replies, and judges them. Nothing is clamped or guessed."""

from collections.abc import Mapping
from typing import Any

from folkmoot.domain.base import Json
from folkmoot.domain.questions.fields import ResolvedField
from folkmoot.domain.questions.question import ANSWER, RenderedQuestion

MAX_TEXT = 20_000


class AnswerError(ValueError):
    """A reply does not fit. The message is written for the agent that gave it."""


class UnclearAnswerError(AnswerError):
    """A reply may mean a legal value, but does not plainly give one."""


def read_value(name: str, field: ResolvedField, raw: Any) -> Any:
    """Return `raw` as a value that fits `field`, or raise AnswerError."""
    answer_type = field.answer_type
    is_too_long = isinstance(raw, str) and len(raw) > MAX_TEXT
    value = None if is_too_long else answer_type.parse(raw)
    if value is not None and answer_type.allows(value):
        return value if field.decimals is None else round(value, field.decimals)
    problem = f"{name} must be {answer_type.describe()}."
    if value is not None or answer_type.is_free_text:
        raise AnswerError(problem)
    raise UnclearAnswerError(f"{problem} {answer_type.format_hint(raw)}".rstrip())


def read_fields(fields: Mapping[str, ResolvedField], raw: Mapping[str, Any]) -> Json:
    """Return a value for each of `fields`, or raise AnswerError."""
    return {name: read_value(name, field, raw.get(name)) for name, field in fields.items()}


def read_answer(question: RenderedQuestion, raw: Any) -> Any:
    """Return `raw` as an answer to `question`, or raise AnswerError."""
    if question.single:
        value = raw.get(ANSWER, raw) if isinstance(raw, dict) else raw
        return read_value("The answer", question.fields[ANSWER], value)
    if not isinstance(raw, dict):
        raise AnswerError(f"The answer must be an object with {', '.join(question.fields)}.")
    return read_fields(question.fields, raw)


def json_schema(fields: Mapping[str, ResolvedField]) -> Json:
    """Return the schema of an object with `fields`."""
    return object_schema({name: field.answer_type.schema() for name, field in fields.items()})


def object_schema(properties: Mapping[str, Json]) -> Json:
    """Return an object's schema in the form that every endpoint takes: all required, no extras."""
    return {
        "type": "object",
        "properties": dict(properties),
        "required": list(properties),
        "additionalProperties": False,
    }
