"""The events of a run as a whole, whatever its kind."""

from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from folkmoot.domain.base import Frozen, Json
from folkmoot.domain.events.base import Event

FORMAT = 1
"""The version of stored runs."""

NO_ANSWERS = "Nobody gave a usable answer, so this run has no result."
"""Starts the `detail` of a run that ended with every answer missing."""

EndReason = Literal["completed", "turn_limit", "stalled", "no_legal_move", "cancelled", "failed"]
PauseReason = Literal["user", "budget", "model_error", "bot_error", "tool_lost"]


class AgentState(Frozen):
    """What an agent brings from a society into one of its talks or polls."""

    kept: Json = Field(default_factory=dict)
    """Poll answers and `let` values, seen as `me.NAME`."""
    opinion: str = ""
    memories: tuple[str, ...] = ()
    """Shown as they are, without retrieval."""
    pinned: tuple[str, ...] = ()
    """The pinned broadcasts that it has heard."""


class ParentContext(Frozen):
    """Where a child run stands in its parent."""

    parent: str
    key: str
    """The parent's request that this run answers."""
    scope: Json = Field(default_factory=dict)
    """More names for expressions, such as `round`."""
    minds: dict[str, AgentState] = Field(default_factory=dict)
    recall_upto: int | None = None
    """Agents recall from this many events of the parent's log; with None they do not."""


class RunStarted(Event):
    """The first event of a run, with all that is needed to run it again."""

    type: Literal["run.started"] = "run.started"
    scenario: Json
    seed: int
    trace_id: str
    version: str
    format: int
    within: ParentContext | None = None
    deployed: str = ""
    """The deployed scenario that it was started from, as `NAME@N`."""
    traceparent: str = ""
    """The span that started it, if it continues a caller's trace."""
    instance: str = ""
    """With `traceparent`, a random id, as other runs may be in the same trace."""

    @property
    def identity(self) -> str:
        """What tells the run from every other, even from a removed run of the same name."""
        return self.instance or self.trace_id


class RunForked(Event):
    """The point of a fork. Earlier events were copied from `source`; now `scenario` holds."""

    type: Literal["run.forked"] = "run.forked"
    source: str
    scenario: Json
    seed: int
    trace_id: str
    world: Json = Field(default_factory=dict)
    """The values of the shared state that the fork sets. The others stay as they were."""

    @property
    def identity(self) -> str:
        return self.trace_id


Setup = RunStarted | RunForked
"""An event that holds the scenario and the seed which are in force from there on."""


def latest_setup(events: Sequence[Event]) -> Setup:
    return next(event for event in reversed(events) if isinstance(event, Setup))


class RunPaused(Event):
    """The run stopped, and waits to be resumed."""

    type: Literal["run.paused"] = "run.paused"
    reason: PauseReason
    detail: str


class RunResumed(Event):
    """A paused run went on."""

    type: Literal["run.resumed"] = "run.resumed"


class RunEnded(Event):
    """The last event of a run, with its outcome."""

    type: Literal["run.ended"] = "run.ended"
    reason: EndReason
    state: str | None
    outcome: Json
    usage: Json = Field(default_factory=dict)
    """Added by the log, which counts what was paid for."""
    detail: str = ""


class NewsArrived(Event):
    """Something from outside: a remark in a conversation, or news for a society."""

    type: Literal["news.arrived"] = "news.arrived"
    text: str
    source: str = ""


class WorldChanged(Event):
    """A `set` gave the shared state these `values`. Only a society has `round` and `phase`."""

    type: Literal["world.changed"] = "world.changed"
    values: Json
    round: int | None = None
    phase: str | None = None


class ValuesKept(Event):
    """These agents have new values on `me`. Only a society has `round` and `phase`."""

    type: Literal["values.kept"] = "values.kept"
    kept: dict[str, Json]
    round: int | None = None
    phase: str | None = None
