"""Reads what a model wrote in a chat response, and how its reply ended."""

import json
import re
from typing import NamedTuple

from folkmoot.domain.base import Json
from folkmoot.llm.endpoint_config import EndpointConfig
from folkmoot.llm.faults import CallError, from_choice
from folkmoot.llm.json_extraction import encodable
from folkmoot.llm.reasoning_tags import without_reasoning
from folkmoot.llm.types import Finish, Prompt

_FINISHES: dict[Finish, re.Pattern[str]] = {
    "stop": re.compile(
        r"|null|none|stop(ped|.?sequence|.?word|.?token|.?string.?found)?|eos(.?token|.?found)?|eot"
        r"|end(.?turn|.?of.?(turn|text|sequence))?|completed?|finish(ed)?|done|normal|success"
    ),
    "length": re.compile(r"(model_)?length|max_(\w+_)?(tokens|length)|token_limit|.*context.*"),
    "refusal": re.compile(
        r".*(filter|refus|safety|recitation|sensitive|prohibited|blocklist|guardrail).*"
    ),
}
_INTERRUPTIONS = ("error", "abort", "insufficient_system_resource")
_AFTER_TOOL_CALLS = ("tool_calls", "function_call", "tool_use")
_REASONING_FIELDS = ("reasoning_content", "reasoning", "thinking")


class ChatReply(NamedTuple):
    """One choice of a chat response. From `finish` to `tool_calls`, it is as in `Completion`."""

    content: str
    """All that the model wrote as its reply."""
    spoken: str
    """The same, without any reasoning between tags."""
    reasoning: str
    """The thinking in the message's own fields."""
    finish: Finish
    raw: str
    text: str = ""
    fault: str = ""
    tool_calls: tuple[Json, ...] = ()
    error: CallError | None = None
    """Why the provider broke the reply off, if it did."""


def read_reply(choice: Json, prompt: Prompt, prefill: str, config: EndpointConfig) -> ChatReply:
    """Return the reply in a choice. `prefill` is the start that the server was given."""
    reason = str(choice.get("finish_reason") or "")
    error = _interruption(choice, reason)
    finish, tool_calls = ("failed", ()) if error else _ending(choice, reason, prompt)
    message = choice["message"] if finish == "stop" else choice.get("message") or {}
    content, reasoning, refusal = _contents(message)
    spoken = without_reasoning(content)
    raw = encodable(content) if content.strip() else ""
    if fault := _fault(finish, reason, refusal, config):
        finish = "refusal" if refusal else finish
        return ChatReply(content, spoken, reasoning, finish, raw, fault=fault, error=error)

    uncut = _with_prefill(spoken, prefill)
    text = _before_stop(uncut, prompt.stop, len(prefill.strip()))
    if text != uncut:
        finish = "stop"
    text = text.strip()
    if text and text == uncut.strip() and spoken.strip() == content.strip():
        # Nothing of what the model wrote was lost.
        raw = ""
    return ChatReply(
        content, spoken, reasoning, finish, raw, encodable(text), tool_calls=tool_calls
    )


def read_words(body: Json) -> str:
    """Return all that a bot wrote. If it refused, the refusal is what it said."""
    content, _, refusal = _contents(body["choices"][0]["message"])
    return content or refusal


def _interruption(choice: Json, reason: str) -> CallError | None:
    if choice.get("error") or reason.lower() in _INTERRUPTIONS:
        return from_choice(choice.get("error"), reason)
    return None


def _ending(choice: Json, reason: str, prompt: Prompt) -> tuple[Finish, tuple[Json, ...]]:
    """Return how a reply ended, and the tools that it calls."""
    finish = _finish(reason)
    tool_calls = _tool_calls(choice) if prompt.tools else ()
    if finish == "length":
        # Calls that were cut off may be wrong in a way that no check can see.
        return finish, ()
    if tool_calls and reason.lower() in _AFTER_TOOL_CALLS:
        return "stop", tool_calls
    return finish, tool_calls


def _fault(finish: Finish, reason: str, refusal: str, config: EndpointConfig) -> str:
    """Say why a reply's text cannot be used, if it cannot."""
    if refusal:
        return f"The model refused to answer ({config.quote(refusal)})."
    if finish in ("refusal", "failed"):
        cause = "was blocked by a content filter" if finish == "refusal" else "did not finish"
        return f"The reply {cause} (finish_reason is {config.quote(reason)})."
    return ""


def _tool_calls(choice: Json) -> tuple[Json, ...]:
    """Return a reply's calls. Some servers give no id, and others the arguments as an object."""
    calls = []
    for number, call in enumerate((choice.get("message") or {}).get("tool_calls") or ()):
        arguments = call["function"].get("arguments") or "{}"
        text = encodable(arguments) if isinstance(arguments, str) else json.dumps(arguments)
        function = {"name": encodable(str(call["function"]["name"])), "arguments": text}
        # Gemini signs each call, and wants the signature back.
        signed = {key: call[key] for key in ("extra_content",) if key in call}
        call_id = encodable(str(call.get("id") or f"call_{number}"))
        calls.append({"id": call_id, "type": "function", "function": function, **signed})
    return tuple(calls)


def _finish(reason: str) -> Finish:
    """Return how a reply ended. A reason that is not known is taken for a failure."""
    reason = reason[:200].lower()
    return next((finish for finish, form in _FINISHES.items() if form.fullmatch(reason)), "failed")


def _contents(message: Json) -> tuple[str, str, str]:
    """Return a message's text, its reasoning and its refusal."""
    reasoning = [message.get(name) for name in _REASONING_FIELDS]
    content, refusal = message.get("content") or "", message.get("refusal")
    if not isinstance(content, str):
        texts = []
        for part in content:
            kind = part.get("type", "text")
            if kind == "refusal":
                refusal = part.get("refusal") or "no reason given"
            elif kind in ("text", "output_text") and not part.get("thought"):
                texts.append(part["text"])
            else:
                reasoning.append(part.get(kind) or part.get("text"))
        content = "".join(texts)
    # Some servers repeat the same thinking under two names.
    thoughts = dict.fromkeys(str(thought) for thought in reasoning if thought)
    return content, "".join(thoughts), str(refusal or "")


def _before_stop(text: str, stops: tuple[str, ...], start: int) -> str:
    """Cut the text at a stop sequence, as some servers refuse or ignore `stop`."""
    for stop in filter(None, stops):
        if (end := text.find(stop, start)) >= 0:
            text = text[:end]
    return text


def _with_prefill(text: str, prefill: str) -> str:
    """Return the reply with its prefill once. Versions of llama.cpp differ on repeating it."""
    start = prefill.strip()
    if not start:
        return text.lstrip()
    if text.strip() in ("", start):
        return ""
    if text.lstrip().startswith(start):
        return text.lstrip()
    return prefill.lstrip() + text
