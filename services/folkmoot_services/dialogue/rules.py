"""What the protocol allows at this moment, and whether a proposed move is within it."""

from functools import cached_property

from folkmoot.domain.agents import Agent
from folkmoot.domain.answers import MAX_TEXT, AnswerError, match_option, plain, read_fields
from folkmoot.domain.base import Json
from folkmoot.domain.conversation import is_among
from folkmoot.domain.events import TurnSpoken
from folkmoot.domain.expressions import ExpressionError, expression, show, template
from folkmoot.domain.messages import Proposal
from folkmoot.domain.protocol import Move, compute_let
from folkmoot.domain.question import Slot
from folkmoot.domain.seeds import derive
from folkmoot_services.dialogue.talk import Talk
from folkmoot_services.dialogue.terms import check_terms

Legal = dict[str, dict[str, Slot]]
"""The fields of each legal move."""


class Rules:
    """Valid for one turn: it keeps what it works out."""

    def __init__(self, talk: Talk) -> None:
        self.talk = talk
        self.moves: dict[str, Move] = talk.scenario.rules.states.get(talk.state, {})
        self._legal: dict[str, Legal] = {}

    @cached_property
    def _counts(self) -> dict[str, int]:
        return {name: self.talk.count[name] for _, name, _ in self.talk.scenario.rules.moves()}

    @cached_property
    def public(self) -> Json:
        """What any expression sees. Nothing in it is private."""
        talk = self.talk
        return {
            **talk.outer,
            "data": talk.scenario.data,
            "cast": {a.role: a.public() for a in talk.agents.values() if talk.scenario.cast},
            "state": talk.state,
            "turn": talk.turn,
            "count": self._counts,
            "last": {name: talk.last.get(name) for name in self._counts},
        }

    def me(self, agent: Agent) -> Json:
        count = {name: self.talk.counts[agent.id][name] for name in self._counts}
        own = {"private": agent.private, "count": count}
        return self.talk.kept[agent.id] | agent.public() | own

    def scope(self, agent: Agent) -> Json:
        scope = self.public | {"me": self.me(agent)}
        if len(self.talk.agents) == 2:
            other = next(a for a in self.talk.agents.values() if a.id != agent.id)
            scope["other"] = self.talk.kept[other.id] | other.public()
        return scope

    def option_seed(self, agent: Agent) -> int:
        return derive(self.talk.seed, "options", self.talk.turn, agent.id)

    def allows(self, agent: Agent, name: str) -> bool:
        move, talk = self.moves[name], self.talk
        if not is_among(agent, move.by) or (move.max and talk.count[name] >= move.max):
            return False
        try:
            return move.when is None or bool(expression(move.when).evaluate(self.scope(agent)))
        except ExpressionError as error:
            raise ExpressionError(f"protocol.states.{talk.state}.{name}.when: {error}") from None

    def legal(self, agent: Agent) -> Legal:
        if agent.id not in self._legal:
            self._legal[agent.id] = self._work_out(agent)
        return self._legal[agent.id]

    def _work_out(self, agent: Agent) -> Legal:
        cap = self.talk.scenario.limits.turns_each
        if cap and self.talk.turns_of(agent.id) >= cap:
            return {}
        legal: Legal = {}
        for name, move in self.moves.items():
            if move.poll or not self.allows(agent, name):
                continue
            slots = {
                field: spec.resolve(self.scope(agent), self.option_seed(agent))
                for field, spec in move.fields.items()
            }
            if all(slot.possible for slot in slots.values()):
                legal[name] = slots
        return legal

    def scripted(self, agent: Agent) -> str | None:
        """Return the agent's move if it has nothing to decide and nothing to word."""
        if len(legal := self.legal(agent)) != 1:
            return None
        move = self.moves[name := next(iter(legal))]
        return name if move.text is not None and not move.fields and not move.chain else None

    def accept(self, agent: Agent, proposal: Proposal) -> TurnSpoken:
        """Return the turn, or raise AnswerError with a reason that only `agent` may be shown."""
        if proposal.error:
            raise ExpressionError(proposal.error)
        if proposal.fault:
            raise AnswerError(proposal.fault)
        if not (legal := self.legal(agent)):
            raise AnswerError("You have no move at this point.")
        only = next(iter(legal)) if len(legal) == 1 else None
        name = only if proposal.move is None else match_option(proposal.move, list(legal))
        if name is None:
            raise AnswerError(f"Your move must be one of: {', '.join(legal)}.")
        move, fields = self.moves[name], read_fields(legal[name], proposal.fields)
        chain = proposal.chain if move.chain else {}
        let = compute_let(move.let, self.scope(agent) | fields) if move.let else {}
        if move.text is not None:
            scope = chain | self.scope(agent) | fields | let
            text = template(move.text).evaluate(scope, lenient=agent.driver != "model")
        else:
            text = plain(proposal.text)
            if not 0 < len(text) <= MAX_TEXT:
                raise AnswerError(f"Say something, in at most {MAX_TEXT:,} characters.")
            if fields or let:
                check_terms(text, fields | let, self._on_the_table(agent))
        return TurnSpoken(
            agent=agent.id,
            move=name,
            text=text,
            fields=fields,
            state=move.to,
            forced=only is not None,
            let=let,
            chain=chain,
        )

    def _on_the_table(self, agent: Agent) -> str:
        """Return text with the numbers that an agent may quote beside its own terms."""
        talk = self.talk
        earlier = [line.terms for line in talk.transcript.shown]
        latest = [{k: v for k, v in last.items() if k != "text"} for last in talk.last.values()]
        return show([talk.scenario.setting, talk.scenario.data, agent.persona, *earlier, *latest])
