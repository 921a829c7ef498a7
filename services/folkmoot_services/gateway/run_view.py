"""A run as some of its agents may know it."""

from collections.abc import AsyncIterator, Collection, Sequence
from typing import Annotated

from fastapi import Depends, Query

from folkmoot.bus.run_store import LogEntry, RunInfo, RunStore
from folkmoot.bus.stored_runs import compact
from folkmoot.domain.agent_view import AgentView
from folkmoot.domain.base import Json
from folkmoot.domain.events import Event, PersonAwaited, RunEnded
from folkmoot.domain.participants import find_agent_id, names_by_id
from folkmoot.slicing import in_slices, paced
from folkmoot_services.gateway.access import CurrentGrant, forbidden
from folkmoot_services.gateway.context import CurrentDeployment
from folkmoot_services.gateway.move_tracker import MoveTracker, as_offered
from folkmoot_services.gateway.tokens import Grant

_PAGE = 1000
_OPEN_KEYS = {"run", "kind", "name", "reason", "started_at", "ended_at", "deployed", "token"}


class RunView:
    """A filter of one log, which is given its events in order from the first."""

    def __init__(self, agents: Collection[str], grant: Grant | None = None) -> None:
        self.agents, self._view, self._grant = agents, AgentView(agents), grant
        self._outcome = grant.may.outcome if grant else ()
        self.tracker = MoveTracker()
        self.seq = 0
        """How many events they have seen."""

    def see(self, event: Event) -> Event | None:
        self.tracker.apply(event)
        if (seen := self._view.see(event)) is None:
            return None
        self.seq = seen.seq
        if isinstance(seen, PersonAwaited):
            return self.tracker.mark_scripted(seen)
        if isinstance(event, RunEnded):
            shown = {key: value for key, value in event.outcome.items() if key in self._outcome}
            return seen.model_copy(update={"outcome": shown})
        return seen

    async def filter(self, entries: Sequence[LogEntry]) -> list[LogEntry]:
        return await in_slices(self._filter, entries)

    def _filter(self, entries: Sequence[LogEntry]) -> list[LogEntry]:
        seen = filter(None, (self.see(entry.event()) for entry in paced(entries)))
        return [
            LogEntry(each.run, each.seq, compact(each.to_dict()).encode(), b"") for each in seen
        ]

    async def pages(self, runs: RunStore, info: RunInfo) -> AsyncIterator[list[LogEntry]]:
        """Yield what they may know of the log as far as `info` has it."""
        for after in range(0, info.seq, _PAGE):
            yield await self.filter(
                await runs.entries(info.run, after, min(after + _PAGE, info.seq))
            )

    async def caught_up(self, runs: RunStore, info: RunInfo) -> "RunView":
        """Return a copy that has read the log as far as `info` has it. This one stays put."""
        copy = RunView(self.agents, self._grant)
        async for _ in copy.pages(runs, info):
            pass
        return copy

    def open_moves(self) -> dict[str, Json]:
        """Return what a lone agent may try unasked. A scoped token learns only of sure moves."""
        if len(self.agents) != 1:
            return {}
        moves = self.tracker.open_moves(*self.agents).items()
        return {name: as_offered(move) for name, move in moves if not (self._grant and move.when)}


def view_for(grant: Grant | None) -> RunView | None:
    """Return the view of a scoped token. The operator sees everything, and has none."""
    return RunView(grant.may.speak_as, grant) if grant else None


async def _view(
    run: str,
    deployment: CurrentDeployment,
    grant: CurrentGrant,
    agent: Annotated[
        str | None, Query(alias="as", description="Show only what this agent may know.")
    ] = None,
) -> RunView | None:
    if agent is None:
        return view_for(grant)
    if grant:
        if agent not in grant.may.speak_as:
            raise forbidden("see a run as that agent")
        return RunView([agent], grant)
    agents = await deployment.runs.participants(run)
    return RunView([find_agent_id(agent, names_by_id(agents), run)])


CurrentView = Annotated[RunView | None, Depends(_view)]
"""None if the caller is to see everything."""


def info_as(info: RunInfo, agents: Collection[str], seq: int = 0) -> RunInfo:
    """Leave out of a run's status what tells of others' moves: its stage, state and spending."""
    waiting = [agent for agent in (info.waiting_for or "").split(", ") if agent in agents]
    return RunInfo(
        **info.model_dump(include=_OPEN_KEYS),
        status="running" if info.status == "waiting" and not waiting else info.status,
        waiting_for=", ".join(waiting) or None,
        seq=seq,
        seed=0,
        trace_id="",
    )
