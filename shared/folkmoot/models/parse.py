"""Finding the answer in a model's text."""

import json
import math
import re
from typing import Any

from folkmoot.domain.base import Json

MAX_CHARS = 1_000_000
MAX_DEPTH = 32

_REASONING = re.compile(r"<(/?)(?:think|thinking|thought|reasoning)>|\[(/?)think\]", re.IGNORECASE)
# A bare or single-quoted key starts a broken object, whose inner ones must not pass for the answer.
_OBJECT_START = re.compile(r"""\{\s*+(?:["'}]|\w++\s*+:)""")
# An unclosed string runs to the end, so that no character is scanned twice.
_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[{}\[\]]|,(?=\s*+[}\]])', re.DOTALL)
_SURROGATE = re.compile("[\ud800-\udfff]")


def without_reasoning(text: str) -> str:
    """Remove <think> blocks, also one that never closes or that the chat template opened."""
    if "<|channel|>" in text and "<|message|>" in text:
        # The raw form of gpt-oss, where only the channel named `final` is the reply.
        text = text.partition("<|channel|>final")[2].partition("<|message|>")[2].partition("<|")[0]
    kept: list[str] = []
    start: int | None = 0
    for tag in _REASONING.finditer(text):
        if tag[1] or tag[2]:
            if start is not None:
                kept.clear()
            start = tag.end()
        elif start is not None:
            kept.append(text[start : tag.start()])
            start = None
    return "".join(kept) + ("" if start is None else text[start:])


def encodable(text: str) -> str:
    """Replace halves of surrogate pairs, which JSON can carry and UTF-8 cannot."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def json_object(text: str) -> Json | None:
    """Return the one JSON object in `text`, whatever fences, prose or trailing commas it has.

    None if there is no object, if one is cut off or broken, or if two of them disagree.
    """
    if len(text) > MAX_CHARS:
        return None
    found: Json | None = None
    position = 0
    while start := _OBJECT_START.search(text, position):
        try:
            source, position = _balanced(text, start.start())
            value: Json = _DECODER.decode(source)
            if "\\ud" in source or "\\uD" in source:
                value = _DECODER.decode(encodable(json.dumps(value, ensure_ascii=False)))
        except ValueError:
            return None
        if found is not None and value != found:
            return None
        found = value
    return found


def _balanced(text: str, start: int) -> tuple[str, int]:
    """Return the object that opens at `start`, less its trailing commas, and where it ends."""
    pieces, depth = [], 0
    for token in _TOKEN.finditer(text, start):
        mark = text[token.start()]
        if mark == ",":
            pieces.append(text[start : token.start()])
            start = token.end()
        elif mark != '"':
            depth += 1 if mark in "{[" else -1
            if depth == 0:
                return "".join(pieces) + text[start : token.end()], token.end()
            if depth > MAX_DEPTH:
                break
    raise ValueError("cut off, or nested too deeply")


def _unambiguous(pairs: list[tuple[str, Any]]) -> Json:
    value = dict(pairs)
    if len(value) < len(pairs) and any(value[key] != item for key, item in pairs):
        raise ValueError("one key has two values")
    return value


def _finite(source: str) -> float:
    if not math.isfinite(number := float(source)):
        raise ValueError("not a finite number")
    return number


_DECODER = json.JSONDecoder(
    object_pairs_hook=_unambiguous, parse_float=_finite, parse_constant=_finite, strict=False
)
