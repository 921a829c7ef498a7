"""Turns a chat request into a scenario, and that run's events into an answer."""

import json
from collections.abc import Iterator
from typing import Literal

from pydantic import BaseModel, Field

from folkmoot.domain import events as ev
from folkmoot.domain.agents import Agent
from folkmoot.domain.base import Json
from folkmoot.domain.conversation.scenario import Conversation
from folkmoot.domain.deployed import DeployedScenario
from folkmoot.domain.participants import participants_in
from folkmoot.domain.questions.answers import MAX_TEXT
from folkmoot.domain.questions.question import ANSWER
from folkmoot.domain.scenario import Scenario
from folkmoot.domain.words import clean_text, count_tokens
from folkmoot.errors import FolkmootError, InputError
from folkmoot.loading.scenarios import Loaded, load_text
from folkmoot_services.gateway.run_view import RunView

BUILT_IN_MODELS = ("panel", "council")
MAX_EARLIER = 3000
_INSTRUCTING = ("system", "developer")
_NAMED = 60
_MOST_TOKENS = 250_000
_LEFT_OUT = "[Some of the chat is left out here.]"
_NO_WAIT = 0.001
"""The asker cannot speak again within one completion, so the council does not wait for that."""


class NoAnswerError(FolkmootError):
    """The run paused, failed or was cancelled."""


class Part(BaseModel):
    """A piece of a message's content."""

    type: str
    text: str = ""


class ChatMessage(BaseModel):
    """One message of the chat."""

    role: str
    content: str | list[Part] | None = None

    def text(self) -> str:
        if not isinstance(self.content, list):
            return clean_text(self.content or "").strip()
        if any(part.type != "text" for part in self.content):
            raise InputError("Only text can be asked about. Leave out images, sound and files.")
        return clean_text("\n".join(part.text for part in self.content)).strip()


class StreamOptions(BaseModel):
    """What a streamed answer includes."""

    include_usage: bool = False


class ResponseFormat(BaseModel):
    """The form of the answer, which can only be text."""

    type: Literal["text"]


class ChatRequest(BaseModel):
    """OpenAI's request. Keys that are not listed are ignored."""

    model: str
    messages: list[ChatMessage] = Field(min_length=1)
    stream: bool | None = False
    stream_options: StreamOptions | None = None
    seed: int | None = None
    temperature: float | None = Field(None, ge=0, le=2)
    n: Literal[1] | None = None
    response_format: ResponseFormat | None = None


class Chat:
    """A chat as a scenario is told it: the question, and as much of the rest as fits."""

    def __init__(self, request: ChatRequest) -> None:
        *before, last = request.messages
        self._request, self.question = request, last.text()
        if last.role != "user" or not 0 < len(self.question) <= MAX_TEXT:
            raise InputError(
                f"The last message must be the user's question, of 1 to {MAX_TEXT:,} characters."
            )
        lines = [(m.role, f"{m.role[:20]}: {m.text()}") for m in before if m.text()]
        told = "\n".join(line for role, line in lines if role in _INSTRUCTING)
        said = "\n".join(line for role, line in lines if role not in _INSTRUCTING)
        self.omitted = sum(max(len(text) - MAX_EARLIER, 0) for text in (told, said))
        """How many characters of the earlier messages do not fit."""
        if len(told) > MAX_EARLIER:
            told = f"{told[:MAX_EARLIER]} {_LEFT_OUT}"
        if len(said) > MAX_EARLIER:
            said = f"{_LEFT_OUT} {said[-MAX_EARLIER:]}"
        self.earlier = clean_text(f"{told}\n{said}")

    @property
    def warnings(self) -> list[str]:
        if not self.omitted:
            return []
        return [
            f"{self.omitted:,} characters of the earlier messages were left out. Agents see the "
            f"first {MAX_EARLIER:,} of the system messages and the last {MAX_EARLIER:,} of others."
        ]

    def put_to(self, source: str | DeployedScenario, *, may_grow: bool) -> Loaded:
        """Return the scenario with this chat in it. With `may_grow`, its prompts make room."""
        base = load_text(source).scenario
        start = "".join(filter(str.isprintable, " ".join(self.question.split())[:_NAMED]))
        overrides: Json = {"data": base.data | {"question": self.question}}
        overrides["name"] = f"{base.name}: {start}"
        if may_grow:
            # A council's prompt has the question in the transcript, and again in the goal.
            more = 4 * count_tokens(self.question) + count_tokens(self.earlier)
            overrides["limits.prompt_tokens"] = min(base.limits.prompt_tokens + more, _MOST_TOKENS)
        if self.earlier:
            # As data, the chat is inserted and never read as a template.
            overrides["data"]["earlier"] = self.earlier
            overrides["setting"] = (
                f"Earlier in this chat:\n{{{{ data.earlier }}}}\n\n{base.setting}"
            )
        if self._request.temperature is not None:
            overrides["sampling.temperature"] = self._request.temperature
        for position, entry in enumerate(base.entries):
            if entry.driver == "human":
                place = ".".join(map(str, base.place_of_entry(position)))
                place = f"agents.{entry.id}" if isinstance(entry, Agent) else place
                overrides[f"{place}.deadline"] = _NO_WAIT
        return load_text(source, overrides=overrides)


def services_for(scenario: Scenario) -> list[str]:
    """Return the services that an answer would wait for."""
    needed = [scenario.service]
    if getattr(scenario, "routing", None) == "oracle":
        needed.append("oracle")
    return [*needed, "agent"] if any(e.driver == "model" for e in scenario.entries) else needed


def answers_in_turns(scenario: Scenario) -> bool:
    """Whether the answer is what the agents say. Otherwise it is in the outcome."""
    return isinstance(scenario, Conversation) and ANSWER not in scenario.outcome


class Answer:
    """A completion as it grows: a conversation's turns, or else the outcome."""

    def __init__(self, scenario: Scenario, view: RunView | None) -> None:
        """`view` cuts each event down to what the asker may know."""
        self._view, self.is_scoped = view, view is not None
        self._in_turns, self._names = answers_in_turns(scenario), dict[str, str]()
        self._begun = self.is_whole = False
        self.usage: Json | None = None

    def take(self, event: ev.Event) -> Iterator[str]:
        """Yield the text that the event adds, or raise NoAnswerError."""
        seen = self._view.see(event) if self._view else event
        if isinstance(event, ev.RunStarted) and seen and self._in_turns:
            self._names = _speakers(event, seen)
        if seen:
            yield from self._take_seen(seen)

    def _take_seen(self, event: ev.Event) -> Iterator[str]:
        match event:
            case ev.TurnSpoken() if event.agent in self._names and event.heard_by is None:
                gap = "\n\n" if self._begun else ""
                yield f"{gap}**{self._names[event.agent]}:** {event.text}"
                self._begun = True
            case ev.RunPaused():
                raise NoAnswerError(f"The run {event.run} paused ({event.reason}). {event.detail}")
            case ev.RunEnded():
                result = "" if self._in_turns else _result(event)
                if event.reason in ("failed", "cancelled") or not (result or self._begun):
                    cause = f"with no answer ({event.reason}). {event.detail}".strip()
                    raise NoAnswerError(f"The run {event.run} ended {cause}")
                if result:
                    yield result
                self.is_whole, self.usage = True, _usage(event.usage)


def _speakers(started: ev.RunStarted, seen: ev.Event) -> dict[str, str]:
    """Return the names by id. In an anonymous scenario, a view has labels in their place."""
    names = {a.id: a.name for a in participants_in([started]) if a.driver != "human"}
    if seen is not started and isinstance(seen, ev.RunStarted):
        known = seen.scenario.get("agents", ())
        return {agent["id"]: agent["name"] for agent in known if agent["id"] in names}
    return names


def _result(ended: ev.RunEnded) -> str:
    """Return the outcome's `answer`, such as a panel's synthesis, or else all of it as JSON."""
    value = ended.outcome.get(ANSWER, ended.outcome)
    if value is None or value == {} or ended.detail.startswith(ev.NO_ANSWERS):
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _usage(spent: Json) -> Json | None:
    if not spent:
        return None
    return {
        "prompt_tokens": spent["input_tokens"],
        "completion_tokens": spent["output_tokens"],
        "total_tokens": spent["tokens"],
    }
