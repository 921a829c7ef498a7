"""Takes the content out of a completion, or says what is wrong with it."""

import re

from folkmoot.domain.answers import AnswerError
from folkmoot.domain.base import Json
from folkmoot.models.parse import json_object
from folkmoot.models.types import Completion

CUT_OFF = "The reply was cut off at `sampling.max_tokens`, or the model's own limit. Keep it short."

_DECLINED = re.compile(
    r"(?:I.m sorry,? (?:but )?)?I (?:can.?t|cannot|can not) (?:assist|comply|continue) with "
    r"(?:that|this)(?: request)?\.?",
    re.IGNORECASE,
)
"""A provider's stock refusal, when it is the whole reply."""


def content(reply: Completion) -> str:
    if reply.finish == "refusal" or _DECLINED.fullmatch(reply.text):
        raise AnswerError("The model declined to reply.")
    if not reply.text:
        raise AnswerError(CUT_OFF if reply.finish == "length" else "The reply was empty.")
    return reply.text


def values(reply: Completion, lone_key: str | None = None) -> Json:
    """Return the reply's JSON object. Where only `lone_key` is wanted, bare text will do."""
    text = content(reply)
    if (found := json_object(text)) is not None:
        nested = found.get("fields")
        return nested | found if isinstance(nested, dict) else found
    if reply.finish == "length":
        raise AnswerError(CUT_OFF)
    if lone_key is None or "{" in text:
        raise AnswerError("The reply was not one JSON object.")
    return {lone_key: text}
