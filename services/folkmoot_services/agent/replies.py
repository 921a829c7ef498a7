"""Takes the content out of a completion, or says what is wrong with it."""

from folkmoot.domain.answers import AnswerError
from folkmoot.domain.base import Json
from folkmoot.models.parse import json_object
from folkmoot.models.types import Completion


def content(reply: Completion) -> str:
    if reply.finish == "refusal":
        raise AnswerError("The model declined to reply.")
    if not reply.text:
        raise AnswerError("The reply was empty.")
    return reply.text


def values(reply: Completion, lone_key: str | None = None) -> Json:
    """Return the reply's JSON object. Where only `lone_key` is wanted, bare text will do."""
    text = content(reply)
    if (found := json_object(text)) is not None:
        nested = found.get("fields")
        return nested | found if isinstance(nested, dict) else found
    if reply.finish == "length":
        raise AnswerError("The reply was cut off. Keep it shorter.")
    if lone_key is None or "{" in text:
        raise AnswerError("The reply was not one JSON object.")
    return {lone_key: text}
