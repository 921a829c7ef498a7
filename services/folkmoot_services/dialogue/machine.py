"""A conversation's decisions: what comes next, and what each reply changes."""

from typing import Any

from folkmoot.domain import events as ev
from folkmoot.domain import messages as msg
from folkmoot.domain.agents import Agent
from folkmoot.domain.answers import AnswerError
from folkmoot.domain.base import Json
from folkmoot.domain.conversation import Conversation
from folkmoot.domain.external import (
    delegate_question,
    delegate_turn,
    proposal_of,
    public_moves,
    public_slots,
)
from folkmoot.domain.machine import Machine, Waiting
from folkmoot.domain.question import ANSWER
from folkmoot_services.dialogue import ending, polls, requests
from folkmoot_services.dialogue.address import Names
from folkmoot_services.dialogue.floor import Candidates, give_floor, longest_silent
from folkmoot_services.dialogue.rules import Rules
from folkmoot_services.dialogue.talk import Ballot, Talk


class Dialogue(Machine[Conversation]):
    """A request's key is its kind, its turn and its subject, such as `speak:3:0:dealer`."""

    service = "dialogue"

    def configure(self) -> None:
        if self.seq == 1:
            self.talk = Talk(self.scenario, self.seed, self.within)
        else:
            self.talk.configure(self.scenario, self.seed)
        self._names = Names(self.talk.agents.values())
        self._rules = Rules(self.talk)

    def apply(self, event: ev.Event) -> None:
        self.talk.apply(event, self.seq)
        if isinstance(event, ev.TurnSpoken | ev.PollClosed):
            self._rules = Rules(self.talk)

    def stage(self) -> str:
        return "ending" if ending.reason_to_end(self._rules) else f"turn {self.talk.turn + 1}"

    def summary(self) -> dict[str, str]:
        return {"state": self.talk.state, "waiting_for": ", ".join(sorted(self.talk.awaited))}

    def report(self) -> Json:
        moves = [event.model_dump(exclude={"run", "seq", "at"}) for event in self.talk.spoken]
        return {"moves": moves, "kept": dict(self.talk.kept)}

    def memorable(self) -> int:
        scenario = self.scenario
        wanted = scenario.background or any(agent.memories for agent in self.talk.agents.values())
        asked = wanted or "memory" in scenario.model_fields_set
        return self.talk.transcript.forgotten_upto if asked else 1

    def _key(self, kind: str, number: int = 0, subject: str = "") -> str:
        return f"{kind}:{self.talk.turn + 1}:{number}:{subject}"

    def plan(self) -> ev.Event | Waiting:
        talk, rules = self.talk, self._rules
        if reason := ending.reason_to_end(rules):
            return self._wrap_up(reason)
        if talk.ballot:
            return self._plan_poll(talk.ballot)
        if talk.speaker in talk.agents and rules.legal(speaker := talk.agents[talk.speaker]):
            return self._plan_turn(speaker)
        if talk.transcript.needs_recap:
            return Waiting([self._key("recap", talk.transcript.start)])
        match polls.due_poll(rules) or give_floor(rules, self._names):
            case ev.Event() as event:
                return event
            case Candidates():
                return Waiting([self._key("choose", len(talk.passed_over))])
        return self._wrap_up(ending.reason_for_silence(rules))

    def _plan_turn(self, agent: Agent) -> ev.Event | Waiting:
        talk, rules = self.talk, self._rules
        if move := rules.scripted(agent):
            return rules.accept(agent, msg.Proposal(run=self.run, key="", move=move))
        person = agent.driver == "human"
        if person and agent.id not in talk.awaited:
            moves = public_moves(requests.offers(rules, agent))
            return ev.PersonAwaited(agent=agent.id, moves=moves, deadline=agent.patience)
        key = self._key("speak", 0 if person else talk.refusals, agent.id)
        return Waiting([key], (key, agent.patience) if agent.patience else None)

    def _plan_poll(self, ballot: Ballot) -> ev.Event | Waiting:
        talk = self.talk
        if not (voters := [talk.agents[voter] for voter in ballot.open_for]):
            return polls.close_poll(self._rules, ballot)
        for voter in voters:
            if voter.driver == "human" and voter.id not in talk.awaited:
                posed = polls.pose(self._rules, ballot, voter, None)
                moves = {ballot.move: {"ask": posed.ask, "fields": public_slots(posed.slots)}}
                return ev.PersonAwaited(agent=voter.id, moves=moves, deadline=voter.patience)
        patience = max(talk.agents[voter].patience or 0 for voter in ballot.voters)
        keys = [self._key("vote", 0, voter.id) for voter in voters]
        return Waiting(keys, (self._key("poll"), patience) if patience else None)

    def _wrap_up(self, reason: ev.EndReason) -> ev.Event | Waiting:
        for name in self.scenario.judge:
            if name not in self.talk.verdicts:
                return Waiting([self._key("judge", 0, name)])
        return self.end(reason, ending.outcome(self._rules), self.talk.closed_because or "")

    def request(self, key: str) -> msg.Request | None:
        talk, rules = self.talk, self._rules
        kind, _, _, subject = key.split(":", 3)
        if kind == "judge":
            return requests.judge(self, rules, key, subject)
        if kind == "recap":
            return requests.recap(self, rules, key)
        if kind == "choose":
            candidates = give_floor(rules, self._names)
            assert isinstance(candidates, Candidates)
            return requests.choose(self, rules, key, candidates)
        agent = talk.agents[subject]
        if agent.driver == "human":
            return None
        if talk.ballot:
            ask = requests.vote(self, rules, key, agent, talk.ballot)
            if agent.driver == "external":
                return delegate_question(ask, polls.pose(rules, talk.ballot, agent, None))
            return ask
        speak = requests.speak(self, rules, key, agent)
        return delegate_turn(speak) if agent.driver == "external" else speak

    def receive(self, message: msg.Message) -> None:
        waiting = self.waiting
        match message:
            case msg.Say():
                self._hear_person(message)
            case msg.Inject():
                self.emit(ev.NewsArrived(text=message.text, source=message.source))
            case msg.Deadline() if waiting.deadline and waiting.deadline[0] == message.key:
                self._time_out()
            case msg.Reply() if message.key in waiting.keys:
                self._take_reply(message)

    def _take_reply(self, reply: msg.Reply) -> None:
        talk = self.talk
        kind, _, _, subject = reply.key.split(":", 3)
        driver = talk.agents[subject].driver if kind in ("speak", "vote") else None
        match kind, driver, reply:
            case "speak", "model", msg.Proposal() as proposal:
                self._propose(talk.agents[subject], proposal)
            case "speak", "external", msg.ExternalReply() as external:
                self._propose(talk.agents[subject], proposal_of(external))
            case "speak", _, msg.Blocked(reason=reason):
                self._refuse(talk.agents[subject], reason)
            case "vote", "model", msg.Answered(answers=answers, fault=fault):
                chain = {step: answer for step, answer in answers.items() if step != ANSWER}
                self._vote(talk.agents[subject], answers.get(ANSWER), chain, fault)
            case "vote", "external", msg.ExternalReply(value=value, fault=fault):
                self._vote(talk.agents[subject], value, None, fault)
            case "vote", _, msg.Blocked(reason=reason):
                self._vote(talk.agents[subject], None, None, reason)
            case "judge", _, msg.Answered() as answered:
                self.emit(ending.verdict(self._rules, subject, answered))
            case "choose", _, msg.Chosen() as chosen:
                self._take_choice(chosen)
            case "recap", _, msg.Recapped(recap=recap):
                self.emit(ev.TalkRecapped(recap=recap, lines=talk.transcript.start))

    def _propose(self, agent: Agent, proposal: msg.Proposal) -> None:
        try:
            turn = self._rules.accept(agent, proposal)
        except AnswerError as error:
            self._refuse(agent, str(error))
            return
        if self.talk.speaker != agent.id:
            self.emit(ev.SpeakerChosen(agent=agent.id, by="rule"))
        self.emit(turn)

    def _refuse(self, agent: Agent, reason: str) -> None:
        self.emit(ev.MoveRefused(agent=agent.id, reason=reason))
        attempts = self.scenario.limits.attempts
        if agent.driver != "human" and self.talk.refusals % attempts == 0:
            detail = (
                f"{agent.name} made no legal move in {attempts} attempts; the log has each "
                "reason. Resume to try again, perhaps with a more capable model."
            )
            self.pause(ev.RunPaused(reason="model_error", detail=detail))

    def _vote(self, voter: Agent, raw: Any, chain: Json | None, fault: str | None) -> None:
        ballot = self.talk.ballot
        assert ballot is not None
        try:
            if fault:
                raise AnswerError(fault)
            self.emit(polls.cast_vote(self._rules, ballot, voter, raw, chain))
        except AnswerError as error:
            if voter.driver == "human":
                self._refuse(voter, str(error))
            else:
                self.emit(ev.AnswerMissed(question=ballot.move, agent=voter.id, reason=str(error)))

    def _take_choice(self, chosen: msg.Chosen) -> None:
        candidates = give_floor(self._rules, self._names)
        if not isinstance(candidates, Candidates):
            return
        recap = chosen.recap or self.talk.transcript.recap
        if chosen.close and candidates.may_close:
            self.emit(ev.TalkClosed(recap=recap, reason=chosen.reason))
        elif chosen.agent is not None and chosen.agent in candidates.agents:
            notes = {"recap": recap, "reason": chosen.reason, "mood": chosen.mood}
            self.emit(ev.SpeakerChosen(agent=chosen.agent, by="oracle", **notes))
        else:
            agent = longest_silent(self.talk, candidates.agents)
            reason = chosen.reason or "The oracle named nobody who may speak."
            self.emit(ev.SpeakerChosen(agent=agent, by="fallback", reason=reason))

    def _hear_person(self, say: msg.Say) -> None:
        talk, agent = self.talk, self.talk.agents.get(say.agent)
        if agent is None or agent.driver != "human":
            return
        if talk.ballot and agent.id in talk.ballot.open_for:
            self._vote(agent, say.fields or say.text, None, say.blocked)
        elif talk.ballot or talk.verdicts or ending.reason_to_end(self._rules):
            self._refuse(agent, "A poll is open." if talk.ballot else "The talk is over.")
        else:
            said = say.model_dump(include={"run", "move", "fields", "text"})
            self._propose(agent, msg.Proposal(**said, key="", fault=say.blocked))

    def _time_out(self) -> None:
        talk = self.talk
        if ballot := talk.ballot:
            for voter in ballot.open_for:
                if talk.agents[voter].patience:
                    late = "No answer came before the deadline."
                    self.emit(ev.AnswerMissed(question=ballot.move, agent=voter, reason=late))
        elif talk.speaker:
            self.emit(ev.TurnMissed(agent=talk.speaker))
