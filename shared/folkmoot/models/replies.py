"""Reading successful responses. A body of the wrong shape raises one of `GARBLED`."""

import math
from collections.abc import Mapping
from typing import Any

from folkmoot.domain.base import Json
from folkmoot.models.parse import encodable, without_reasoning
from folkmoot.models.types import Completion, Embedded, Finish, Prompt
from folkmoot.settings import Price

GARBLED = (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError)

_FINISH: dict[str | None, Finish] = {
    "length": "length",
    "max_tokens": "length",
    "model_length": "length",
    "content_filter": "refusal",
    "refusal": "refusal",
}


def estimate_tokens(*texts: str) -> int:
    """Return about how many tokens `texts` make: one for four bytes."""
    return math.ceil(sum(len(text.encode(errors="replace")) for text in texts) / 4)


def read_completion(
    body: Json, prompt: Prompt, prefill: str, model: str, prices: Mapping[str, Price]
) -> Completion:
    """Return the reply in a chat response. `prefill` is the start that the server was given."""
    choice = body["choices"][0]
    reason = choice.get("finish_reason")
    if reason == "error":
        raise ValueError("the provider failed in mid-reply")
    finish = _FINISH.get(reason, "stop")
    message = choice.get("message") or {} if finish == "refusal" else choice["message"]
    content = message.get("content") or ""
    if not isinstance(content, str):
        if any(part.get("type") == "refusal" for part in content):
            finish = "refusal"
        content = "".join(part["text"] for part in content if part.get("type", "text") == "text")
    if message.get("refusal"):
        finish = "refusal"

    text = "" if finish == "refusal" else _whole(without_reasoning(content), prefill)
    for stop in filter(None, prompt.stop):
        # For the servers that refuse or ignore `stop`.
        if (end := text.find(stop, len(prefill.strip()))) >= 0:
            text, finish = text[:end], "stop"

    sent = _count(body, "prompt_tokens") or estimate_tokens(prompt.system, prompt.user)
    made = _count(body, "completion_tokens") or estimate_tokens(content)
    served = body.get("model")
    served = encodable(served[:200]) if served and isinstance(served, str) else model
    price = prices.get(model) or prices.get(served)
    cost = (sent * price.input + made * price.output) / 1e6 if price else 0.0
    return Completion(encodable(text.strip()), finish, served, sent, made, cost)


def _whole(text: str, prefill: str) -> str:
    """Versions of llama.cpp differ on whether the reply repeats its prefill."""
    start = prefill.strip()
    if not start:
        return text.lstrip()
    if text.strip() in ("", start):
        return ""
    if text.lstrip().startswith(start):
        return text.lstrip()
    return prefill.lstrip() + text


def _count(body: Json, name: str) -> int:
    usage = body.get("usage")
    count = usage.get(name) if isinstance(usage, dict) else None
    return int(count) if isinstance(count, int | float) and 0 < count < 1e9 else 0


def read_embeddings(body: Json, texts: list[str], price: Price | None) -> Embedded:
    """Return the vectors of an embeddings response, in the order of `texts`."""
    rows = sorted(body["data"], key=lambda row: row.get("index") or 0)
    vectors = [row["embedding"] for row in rows]
    if len(vectors) != len(texts) or len(set(map(len, vectors))) != 1:
        raise ValueError("not one vector for each text")
    if not all(vector and math.isfinite(sum(vector)) for vector in vectors):
        raise ValueError("not vectors of numbers")
    tokens = _count(body, "prompt_tokens") or estimate_tokens(*texts)
    return Embedded(vectors, tokens, tokens * price.input / 1e6 if price else 0.0)


def read_moderation(body: Json) -> str | None:
    """Return the categories that a moderation response flags, or None if the text passed."""
    result = body["results"][0]
    if result["flagged"] is False:
        return None
    names = [name for name, hit in (result.get("categories") or {}).items() if hit]
    return ", ".join(names) or "flagged"


def read_models(body: Any) -> dict[str, str]:
    """Return the owner of each model in a listing."""
    rows = body if isinstance(body, list) else body["data"] or []
    return {str(row["id"]): str(row.get("owned_by")) for row in rows}
