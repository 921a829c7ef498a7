"""The form in which a run's journal keeps each reply of a model."""

import hashlib

from folkmoot.domain import adjustments
from folkmoot.domain.base import Json
from folkmoot.domain.messages import AgentRequest, Ask, ModelRequest
from folkmoot.domain.words import clean_text
from folkmoot.llm.request_builder import chat_messages
from folkmoot.llm.types import (
    Completion,
    ContextOverflowError,
    ModelInfo,
    Prompt,
)
from folkmoot.prompting.calls import CLARIFY

_OF_ONE_REQUEST = {"agent", "purpose", "left_out", "calls", "cost", "input_tokens", "output_tokens"}


def possible_keys(field: str) -> list[str]:
    """Return what the key in a journal's field, KEY/STEP, may be. Both parts can hold slashes."""
    return [field[:end] for end, sign in enumerate(field) if sign == "/"]


def fingerprint(prompt: Prompt) -> str:
    """Return the short hash by which a replay checks a prompt. Journals store it."""
    contents = [message.content for message in prompt.messages]
    if not prompt.has_system_message:
        contents.insert(0, "")
    text = "\0".join([*contents, str(prompt.seed), str(prompt.schema)])
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=4).hexdigest()


def share_name(request: ModelRequest, prompt: Prompt, model: ModelInfo) -> str | None:
    """Return the name under which identical requests share their reply. A sample has none."""
    if not prompt.shared or model.is_chance:
        return None
    messages = [(message.role, message.content) for message in prompt.messages]
    form = prompt.seed, prompt.schema, prompt.letters, prompt.sampling.max_tokens
    whole = ascii((request.model, model.name, model.provider, messages, form))
    return hashlib.blake2b(whole.encode(), digest_size=16).hexdigest()


def shareable(entry: Json) -> Json | None:
    """Return the part of a journal's entry that holds for any identical request, if it is whole."""
    if not (entry.get("text") or entry.get("letters")):
        return None
    return {key: value for key, value in entry.items() if key not in _OF_ONE_REQUEST}


def saved_entry(request: ModelRequest, prompt: Prompt, shared: Json) -> Json:
    """Return the journal's entry for a reply that another request paid for."""
    own = {"purpose": purpose_of(request, prompt), "agent": agent_of(request)}
    free = {"calls": 0, "input_tokens": 0, "output_tokens": 0, "shared": True}
    cut = {"left_out": list(prompt.left_out)} if prompt.left_out else {}
    return shared | {key: value for key, value in own.items() if value} | free | cut


def purpose_of(request: ModelRequest, prompt: Prompt) -> str:
    own = request.purpose if isinstance(request, Ask) else request.tag.lower()
    return prompt.purpose or own


def agent_of(request: ModelRequest) -> str | None:
    return request.agent.id if isinstance(request, AgentRequest) and request.agent else None


def entry_of(
    request: ModelRequest, prompt: Prompt, reply: Completion | None, model: ModelInfo
) -> Json:
    """Return the journal's entry for a reply, or with None, for a prompt that was too long."""
    entry: Json = {"prompt": fingerprint(prompt)}
    if model.small:
        entry["small"] = True
    if reply is None:
        return entry | {"overflow": True}
    entry |= {
        "text": clean_text(reply.text),
        "model": reply.model,
        "input_tokens": reply.input_tokens,
        "output_tokens": reply.output_tokens,
        "purpose": purpose_of(request, prompt),
    }
    if reply.calls != 1:
        entry["calls"] = reply.calls
    optional = {
        "agent": agent_of(request),
        "finish": None if reply.finish == "stop" else reply.finish,
        "letters": reply.letters,
        "tool_calls": list(reply.tool_calls),
        "cost": reply.cost,
        "raw": clean_text(reply.raw),
        "fault": reply.fault,
        "ignored": list(reply.ignored),
        "without": list(reply.dropped),
        "left_out": list(prompt.left_out),
        "messages": None if prompt.derivable else chat_messages(prompt, frozenset(reply.dropped)),
    }
    return entry | {key: value for key, value in optional.items() if value}


def adjustments_of(prompt: Prompt, reply: Completion) -> list[str]:
    """Return what the run counts of a call, before anything is made of its reply."""
    found = [adjustments.LEFT_OUT + part for part in prompt.left_out]
    if prompt.left_out:
        found.append(adjustments.PROMPTS_CUT)
    if prompt.purpose == CLARIFY:
        found.append(adjustments.SECOND_ASKINGS)
    if reply.warning:
        found.append(adjustments.WARNING + reply.warning)
    return found


def completion_of(entry: Json) -> Completion:
    if entry.get("overflow"):
        raise ContextOverflowError("The prompt was too long for the model.")
    return Completion(
        entry["text"],
        entry.get("finish", "stop"),
        entry["model"],
        entry["input_tokens"],
        entry["output_tokens"],
        entry.get("cost", 0.0),
        raw=entry.get("raw", ""),
        fault=entry.get("fault", ""),
        letters=entry.get("letters"),
        tool_calls=tuple(entry.get("tool_calls", ())),
    )
