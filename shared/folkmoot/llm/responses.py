"""Reading successful responses. A body of the wrong shape raises one of `GARBLED`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from folkmoot.domain.base import Json
from folkmoot.domain.words import count_tokens, fewest_tokens
from folkmoot.llm import logprobs
from folkmoot.llm.endpoint_config import EndpointConfig
from folkmoot.llm.faults import CallError
from folkmoot.llm.json_extraction import encodable
from folkmoot.llm.replies import ChatReply, read_reply
from folkmoot.llm.types import Completion, Embedded, Prompt
from folkmoot.settings import Price

GARBLED = (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError)
TRUNCATION_WARNING = (
    "The endpoint read far fewer prompt tokens than were sent, so it may be cutting prompts. "
    "Give the model a longer context (for Ollama, set OLLAMA_CONTEXT_LENGTH), or lower "
    "limits.prompt_tokens."
)

_EMPTY_THINKING_TOKENS = 8
"""A model that does not think may still write the tags."""
_TRUNCATION_MARGIN = 200


@dataclass(frozen=True, slots=True)
class ChatResponse:
    """A chat response: what the caller gets, and what tells whether to ask again."""

    completion: Completion
    reasoning: str = ""
    """The thinking in the response's own fields."""
    thinking_tokens: int = 0
    only_thought: bool = False
    """The model thought, in view or not, and wrote nothing else."""
    error: CallError | None = None

    def crowded_out(self, room: int) -> bool:
        """Whether the token limit was reached because thinking took more than `room`."""
        if self.completion.finish != "length" or self.completion.letters:
            return False
        return self.only_thought or self.thinking_tokens > room + _EMPTY_THINKING_TOKENS


class _Usage(NamedTuple):
    """The tokens of a call. Those of `thinking` are a part of the `output`."""

    input: int
    output: int
    thinking: int


def read_chat(
    body: Json, prompt: Prompt, prefill: str, config: EndpointConfig, prices: Mapping[str, Price]
) -> ChatResponse:
    """Return the reply in a chat response. `prefill` is the start that the server was given."""
    choice = body["choices"][0]
    reply = read_reply(choice, prompt, prefill, config)
    usage = _usage(body, prompt, reply)
    tokens = logprobs.first_tokens(choice) if prompt.letters and not reply.fault else []
    only_thought = not tokens and _only_thought(reply, usage)
    model = _served_model(body) or config.model
    completion = Completion(
        reply.text,
        reply.finish,
        model,
        usage.input,
        usage.output,
        _cost(prices.get(config.model) or prices.get(model), usage.input, usage.output),
        raw=reply.raw,
        fault="The model only thought, and gave no reply." if only_thought else reply.fault,
        warning=_warning(prompt, usage, len(tokens)),
        letters=logprobs.of_letters(tokens, prompt.letters) if tokens else None,
        tool_calls=reply.tool_calls,
    )
    return ChatResponse(completion, reply.reasoning, usage.thinking, only_thought, reply.error)


def _only_thought(reply: ChatReply, usage: _Usage) -> bool:
    if reply.fault or reply.spoken.strip() or reply.tool_calls:
        return False
    thought_unseen = reply.finish == "length" and not reply.content
    return usage.thinking > 0 or bool(reply.reasoning) or thought_unseen


def _served_model(body: Json) -> str:
    model = body.get("model")
    return encodable(model[:200]) if isinstance(model, str) else ""


def _cost(price: Price | None, input_tokens: int, output_tokens: int = 0) -> float:
    return (input_tokens * price.input + output_tokens * price.output) / 1e6 if price else 0.0


def _warning(prompt: Prompt, usage: _Usage, listed_tokens: int) -> str:
    if 0 < listed_tokens < len(prompt.letters):
        return logprobs.SHORT_LIST_WARNING
    return TRUNCATION_WARNING if _read_in_part(prompt.text, usage.input) else ""


def _usage(body: Json, prompt: Prompt, reply: ChatReply) -> _Usage:
    """Return the tokens that the endpoint reports, and an estimate for any that it does not."""
    usage = body.get("usage")
    sent, shown = _count(usage, "prompt_tokens"), _count(usage, "completion_tokens")
    details = usage.get("completion_tokens_details") if isinstance(usage, dict) else None
    thought = _count(details, "reasoning_tokens")
    # Gemini bills thinking as output, and shows it only in the total.
    made = max(shown, thought, _count(usage, "total_tokens") - sent if sent else 0)
    if shown and not thought:
        thought = made - shown
    return _Usage(
        sent or count_tokens(prompt.text),
        made or count_tokens(reply.content + reply.reasoning),
        thought or count_tokens(reply.reasoning + reply.content) - count_tokens(reply.spoken),
    )


def _read_in_part(text: str, tokens_read: int) -> bool:
    """Whether fewer tokens were read than even a thrifty tokenizer would make of `text`."""
    most_read = tokens_read + _TRUNCATION_MARGIN
    # The first test is quick, and settles nearly every call.
    return count_tokens(text) > most_read and fewest_tokens(text) > most_read


def _count(usage: Any, name: str) -> int:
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
    tokens = _count(body.get("usage"), "prompt_tokens") or sum(map(count_tokens, texts))
    return Embedded(vectors, tokens, _cost(price, tokens))


def read_moderation(body: Json) -> str | None:
    """Return the categories that a moderation response flags, or None if the text passed."""
    result = body["results"][0]
    if result["flagged"] is False:
        return None
    names = [name for name, hit in (result.get("categories") or {}).items() if hit]
    return ", ".join(names) or "flagged"


def read_models(body: Any) -> dict[str, str]:
    """Return the owner of each model in a listing, or "" where it names none."""
    rows = body if isinstance(body, list) else body["data"] or []
    return {str(row["id"]): str(row.get("owned_by") or "") for row in rows}
