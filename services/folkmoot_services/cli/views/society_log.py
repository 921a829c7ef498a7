"""A society's log as prose: for everyone, or along one agent's path."""

from folkmoot.domain import events as ev
from folkmoot.domain.base import Json
from folkmoot.domain.expressions import show
from folkmoot.domain.memory import PINNED
from folkmoot.domain.participants import names_by_id, participants
from folkmoot.domain.society.scenario import Society
from folkmoot.domain.validation import parse_scenario
from folkmoot.domain.words import listed, shorten
from folkmoot_services.cli.terminal import out, safe
from folkmoot_services.cli.views.agent_path import own_part
from folkmoot_services.cli.views.society_results import figure, result_names, wide_scores

_EXCERPT_TOKENS = 16
_FEED_VERBS = {
    "post": "posts",
    "reply": "replies to",
    "repost": "reposts",
    "like": "likes",
    "follow": "follows the author of",
    "skip": "skips",
}


class SocietyLogView:
    """The prose view of a society's events, in order. With `agent`, only that one's part."""

    def __init__(self, agent: str | None = None) -> None:
        self._agent = agent
        self._names: dict[str, str] = {}
        self._posts: dict[int, str] = {}
        """Each post of a feed, in short, by its id."""
        self._wide_scores: set[str] = set()
        self._directed = False
        self._heading = ""
        self._tells_memories = False
        """Whether the phase's memories hold words that no other event does."""

    def show(self, event: ev.Event) -> None:
        match event:
            case ev.RunStarted() | ev.RunForked():
                self._set_up(event)
            case ev.PhaseStarted():
                self._heading = f"Round {event.round}: {event.phase}"
                self._tells_memories = not event.text
            case ev.PhaseClosed():
                self._tells_memories = False
            case ev.NetworkDrawn():
                self._directed = event.directed
            case ev.FeedSeeded() | ev.FeedActed() if event.text:
                excerpt = shorten(" ".join(event.text.split()), _EXCERPT_TOKENS)
                self._posts[event.seq] = f'{self._author(event.agent)}\'s "{excerpt}"'
        if part := own_part(event, self._agent):
            self._tell(part)

    def _set_up(self, setup: ev.Setup) -> None:
        if isinstance(setup, ev.RunStarted):
            self._started = setup
        society = parse_scenario(setup.scenario)
        assert isinstance(society, Society)
        self._names |= names_by_id(participants(society, self._started))
        self._wide_scores |= wide_scores(society)

    def _name(self, agent: str | None) -> str:
        return self._names.get(agent or "", agent or "")

    def _author(self, agent: str | None) -> str:
        return self._name(agent) or "Someone"

    def _print(self, head: str, text: object = "", style: str = "bold") -> None:
        if self._heading:
            out.print(safe(f"\n{self._heading}", "bold cyan"))
            self._heading = ""
        body = show(text).replace("\n", "\n    ")
        out.print(safe(f"  {head}", style) + safe(f" {body}" if body else "", "not bold not dim"))

    def _tell(self, event: ev.Event) -> None:
        match event:
            case ev.NetworkDrawn():
                self._print("Ties:", "all" if event.complete else self._ties(event.ties) or "none")
            case ev.NewsArrived():
                self._print(f"{event.source or 'News'}:", event.text)
            case ev.PhaseStarted() if event.text:
                self._print(f"Heard{self._audience(event.agents)}:", event.text)
            case ev.MemoriesFormed() if self._tells_memories:
                self._tell_memories(event)
            case ev.TalkEnded():
                self._tell_talk(event)
            case ev.ChainAnswered():
                self._tell_thought(event.agent, event.answers)
                if event.fault:
                    self._tell_missing(event.agent, event.fault)
            case ev.OpinionFormed():
                self._tell_thought(event.agent, event.chain)
                self._print(f"{self._name(event.agent)} now holds:", event.after)
            case ev.AnswerMissed():
                self._tell_missing(event.agent, event.reason)
            case ev.PollAnswered():
                self._tell_poll(event)
            case ev.WorldChanged():
                self._print("The world:", event.values)
            case ev.PluginRan() | ev.ValuesKept():
                self._tell_kept(event.kept)
            case ev.TiesChanged():
                self._tell_rewiring(event)
            case ev.FeedSeeded():
                self._print(f"{self._author(event.agent)} posts (seeded):", event.text)
            case ev.FeedActed():
                self._tell_action(event)
            case ev.PhaseEvent():
                head = f"{self._name(event.actor)} ({event.type}):".lstrip()
                self._print(head, event.details())
            case ev.PhaseClosed():
                self._tell_results(event)

    def _audience(self, agents: tuple[str, ...] | None) -> str:
        if agents is None or self._agent:
            return ""
        return f" by {len(agents):,} of {len(self._names):,}" if agents else " by nobody"

    def _ties(self, ties: tuple[ev.Tie, ...]) -> str:
        if self._directed:
            return ", ".join(f"{self._name(a)} follows {self._name(b)}" for a, b in ties)
        named = ([self._name(end) for end in tie if end != self._agent] for tie in ties)
        return ", ".join(" - ".join(ends) for ends in named)

    def _tell_rewiring(self, change: ev.TiesChanged) -> None:
        if change.dropped:
            self._print("Broken:", self._ties(change.dropped))
        if change.added:
            self._print("Formed:", self._ties(change.added))

    def _tell_memories(self, formed: ev.MemoriesFormed) -> None:
        for memory in formed.memories:
            if memory.action in ("heard", PINNED) and memory.agents:
                self._print(f"{self._name(memory.agents[0])} heard:", memory.content)

    def _tell_kept(self, kept: dict[str, Json]) -> None:
        for agent, values in kept.items():
            self._print(f"{self._name(agent)} keeps:", values)

    def _tell_missing(self, agent: str | None, reason: str) -> None:
        self._print(f"{self._name(agent)} gave no answer.", reason, "yellow")

    def _tell_results(self, closed: ev.PhaseClosed) -> None:
        if names := result_names([closed], self._wide_scores):
            self._print("Result:", {name: figure(closed.results[name]) for name in names})

    def _tell_action(self, act: ev.FeedActed) -> None:
        name = self._name(act.agent)
        for post in act.saw if self._agent else ():
            self._print(f"{name} sees", self._posts[post], "dim")
        head = f"{name} {_FEED_VERBS[act.action]}"
        target = self._posts[act.post] if act.post else ""
        if act.text:
            self._print(f"{head} {target}:" if target else f"{head}:", act.text)
        else:
            self._print(head, target)

    def _tell_thought(self, agent: str, answers: dict[str, object]) -> None:
        for step, answer in answers.items():
            self._print(f"{self._name(agent)} thinks ({step}):", answer)

    def _tell_talk(self, talk: ev.TalkEnded) -> None:
        self._print(f"{listed(map(self._name, talk.agents))} (run {talk.child})", style="dim")
        for remark in talk.remarks:
            if remark.agent:
                name = self._name(remark.agent)
                if remark.heard_by is not None:
                    listeners = (self._name(a) for a in remark.heard_by if a != remark.agent)
                    name += f" (heard by {listed(listeners) or 'nobody'})"
                self._print(f"{name} chose:" if remark.secret else f"{name}:", remark.text)
        for agent, note in talk.notes.items():
            if self._agent in (None, agent):
                self._print(f"{self._name(agent)} remembers:", note)
        if talk.outcome:
            self._print(
                "Skipped, as an answer is missing:" if talk.skipped else "Outcome:", talk.outcome
            )
        if talk.reason in ("failed", "cancelled"):
            self._print(f"The talk is missing ({talk.reason}).", talk.detail, "yellow")

    def _tell_poll(self, share: ev.PollAnswered) -> None:
        self._print(f"(run {share.child})", style="dim")
        for agent, answer in share.answers.items():
            self._tell_thought(agent, share.chains.get(agent, {}))
            self._print(f"{self._name(agent)} answers:", answer)
        for agent in share.missing:
            self._tell_missing(agent, share.detail)
