"""The base of the phases in which agents hear something, and may run a chain on it."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence

from folkmoot.domain import events as ev
from folkmoot.domain.base import Json
from folkmoot.domain.expressions import show
from folkmoot.domain.memory import MEMORY_TOKENS, Experience
from folkmoot.domain.messages import Answered, Ask, Reply, Request, Utterance
from folkmoot.domain.questions.chains import Step
from folkmoot.domain.scripted_requests import script_ask
from folkmoot.domain.society.phases.broadcast import HEARD_SHARE
from folkmoot.domain.words import shorten
from folkmoot.memory.chunks import chunks
from folkmoot_services.society.runner import P, PhaseRunner, RequestKey

_LISTEN = "listen"
_QUERY_TOKENS = 200
_IMPORTANCE_OF_A_THOUGHT = 0.7


def memories_of_text(
    text: str, source: str, agents: tuple[str, ...] | None, importance: float = 0.5
) -> list[Experience]:
    """Return the memories of hearing a text, each short enough to be retrieved and shown whole."""
    return [
        Experience(agents=agents, source=source, action="heard", content=c, importance=importance)
        for c in chunks(text, MEMORY_TOKENS)
    ]


class ListeningRunner(PhaseRunner[P]):
    """A runner whose agents run a chain on what they heard, in parts if it is too long."""

    def listen_with(self, chain: Sequence[Step]) -> None:
        """Set the chain, which may be empty. Call this in `prepare`."""
        self.chain = chain
        self._answers: dict[str, dict[int, Json]] = {}

    @abstractmethod
    def heard(self, agent: str) -> Sequence[str]:
        """Return the parts of what `agent` heard."""

    @abstractmethod
    def speaker(self, agent: str) -> str:
        """Name the one whom `agent` heard."""

    def as_history(self, agent: str, part: str) -> tuple[Utterance, ...]:
        """Return a part of what `agent` heard as a transcript, if the chain does not quote it."""
        return (Utterance(speaker=self.speaker(agent), text=part),)

    def count_parts(self, agent: str) -> int:
        """Count the parts of `heard`. The fold calls this, so it must evaluate no expression."""
        return len(self.heard(agent))

    def in_parts(self, text: str) -> list[str]:
        return chunks(text, int(self.machine.scenario.limits.prompt_tokens * HEARD_SHARE))

    def listening_keys(self, agents: Iterable[str]) -> list[RequestKey]:
        """Return a request for each part that each of the model agents heard."""
        listeners = [a for a in agents if self.chain and self.state.agents[a].driver == "model"]
        return [self.key(_LISTEN, n, a) for a in listeners for n in range(self.count_parts(a))]

    def request(self, key: RequestKey) -> Request:
        text = self.heard(key.agent)[key.number]
        scope = self.scope(key.agent) | {"input": text}
        fields = self.ask_fields(key, self.chain, shorten(text, _QUERY_TOKENS), scope)
        if "input" not in fields["scope"]:
            fields["history"] = self.as_history(key.agent, text)
        return script_ask(Ask(**fields, purpose="listen"), self.state.agents[key.agent], scope)

    def receive(self, key: RequestKey, reply: Reply) -> Iterator[ev.Event]:
        if isinstance(reply, Answered):
            thought = {"answers": reply.answers, "fault": reply.fault, **reply.marks}
            yield ev.ChainAnswered(**self.where, agent=key.agent, part=key.number, **thought)

    def apply(self, event: ev.Event) -> None:
        if isinstance(event, ev.ChainAnswered):
            self._answers.setdefault(event.agent, {})[event.part] = event.answers
            if event.fault is not None:
                self.missing += 1
            self.settle(self.key(_LISTEN, event.part, event.agent))

    def thoughts(self, agent: str) -> Iterator[Experience]:
        """Yield the agent's memories of its chain's answers, one for each part."""
        for _, answers in sorted(self._answers.get(agent, {}).items()):
            first = next(iter(answers.values()), None)
            is_one_text = len(self.chain) == 1 and isinstance(first, str)
            content = first if is_one_text else show(answers)
            if content:
                yield Experience(
                    agents=(agent,),
                    source=agent,
                    action="thought",
                    content=content,
                    importance=_IMPORTANCE_OF_A_THOUGHT,
                )
