"""A panel's decisions: whom to ask, when to close, and what the answers come to."""

from functools import partial

from folkmoot.domain import events as ev
from folkmoot.domain import messages as msg
from folkmoot.domain.agents import Agent
from folkmoot.domain.anonymity import numbered
from folkmoot.domain.base import Json
from folkmoot.domain.by_arm import BY_ARM, by_arm
from folkmoot.domain.expressions import UNDECIDED, only_names, show, template
from folkmoot.domain.external import delegate_question, public_question
from folkmoot.domain.machine import Machine
from folkmoot.domain.panel.scenario import Panel
from folkmoot.domain.participants import participants
from folkmoot.domain.questions.answers import AnswerError, read_value
from folkmoot.domain.questions.chains import QuestionStep, names_used
from folkmoot.domain.questions.fields import ResolvedField
from folkmoot.domain.questions.question import ANSWER, Question, RenderedQuestion
from folkmoot.domain.raw_answers import TOO_LATE, RawAnswer
from folkmoot.domain.reports import PanelReport
from folkmoot.domain.scripted_requests import script_ask
from folkmoot.domain.seeds import derive
from folkmoot.domain.token_budget import TASK_SHARE
from folkmoot.domain.waiting import Waiting
from folkmoot.domain.words import count_tokens
from folkmoot.slicing import paced
from folkmoot_services.aggregator.combining import mean, vote
from folkmoot_services.aggregator.questionnaire import ClosedQuestion, Questionnaire
from folkmoot_services.aggregator.response_tracker import ResponseTracker
from folkmoot_services.aggregator.synthesis import Synthesis

_WHY_UNHEARD = {"quorum": "The quorum was met first.", "deadline": TOO_LATE}


class PanelMachine(Machine[Panel]):
    """The state machine of one panel: it gathers the answers, and then combines them."""

    service = "aggregator"

    def configure(self) -> None:
        panel = self.scenario
        self._agents = {agent.id: agent for agent in participants(panel, self.started)}
        self._parent_scope = self.parent_context.scope if self.parent_context else {}
        self._public = self._parent_scope | {"data": panel.data}
        self._asked = panel.asked
        self._steps = [(*panel.steps, QuestionStep.of(question)) for _, question in self._asked]
        self._needed = {name for steps in self._steps for name in names_used(steps)}
        if self.seq == 1:
            self._responses = ResponseTracker()
            self._voters: tuple[str, ...] = ()
            self._is_open = False
            self._polls: list[ClosedQuestion] = []
            self._synthesis_events: list[ev.AnswerGiven | ev.AnswerMissed] = []
        elif self._is_open:
            self._track_members()
        self._questionnaire = Questionnaire(panel, self._polls)
        self._synthesis: Synthesis | None = None

    @property
    def _closed(self) -> ev.PollClosed | None:
        """The last question's result, once every question has one."""
        return self._polls[-1].poll if len(self._polls) >= len(self._asked) else None

    @property
    def _position(self) -> int:
        """That of the question which is open or comes next, or in the end of the last."""
        return min(len(self._polls), len(self._asked) - 1)

    @property
    def _name(self) -> str:
        return self._asked[self._position][0]

    @property
    def _question(self) -> Question:
        return self._asked[self._position][1]

    def _members(self) -> list[Agent]:
        return self.scenario.select_members(list(self._agents.values()), self._parent_scope)

    def _track_members(self) -> None:
        members = [self._agents[voter] for voter in self._voters if voter in self._agents]
        self._responses.track(members, self.scenario.gather)

    def apply(self, event: ev.Event) -> None:
        match event:
            case ev.PollOpened():
                self._voters, self._is_open = event.voters, True
                if self.scenario.questions:
                    self._responses = ResponseTracker(event.poll)
                self._track_members()
            case ev.PollClosed():
                self._is_open = False
                given = self._responses.given
                self._polls.append(ClosedQuestion(event, given, frozenset(event.missing)))
            case ev.AnswerGiven(agent=None) | ev.AnswerMissed(agent=None):
                self._synthesis_events.append(event)
            case _:
                self._responses.apply(event)

    def stage(self) -> str:
        return "combining" if self._closed else "gathering"

    def summary(self) -> dict[str, str]:
        return {"waiting_for": ", ".join(self._responses.people)}

    def report(self) -> PanelReport:
        given = self._given()
        return PanelReport(
            chains={voter: event.chain for voter, event in given.items() if event.chain},
            orders={voter: event.order for voter, event in given.items() if event.order},
            probabilities={v: e.probabilities for v, e in given.items() if e.probabilities},
            edited=tuple(voter for voter, event in given.items() if event.edited),
            clarified=tuple(voter for voter, event in given.items() if event.clarified),
            scripted=tuple(voter for voter, event in given.items() if event.scripted),
        )

    def _given(self) -> dict[str, ev.AnswerGiven]:
        """Return the answers in the voters' order, whatever order they came in."""
        given = self._responses.given
        return {voter: given[voter] for voter in self._voters if voter in given}

    def awaits_nothing(self) -> bool:
        return self._is_open and bool(self._responses.closed_by)

    def plan(self) -> ev.Event | Waiting:
        panel, responses = self.scenario, self._responses
        if self._closed:
            return self._end_questionnaire() if panel.questions else self._plan_ending(self._closed)
        if not self._is_open:
            members = self._members()
            if panel.questions:
                members = self._questionnaire.asks(panel.questions[self._position], members)
            return ev.PollOpened(poll=self._name, voters=tuple(member.id for member in members))
        if closed_by := responses.closed_by:
            member = responses.next_unanswered()
            return self._missed(member.id, _WHY_UNHEARD[closed_by]) if member else self._close()
        if responses.unprompted:
            return self._await_person(responses.unprompted[0])
        if due := responses.next_deadline:
            clock = f"time:{due}" + (f":{self._name}" if panel.questions else "")
            return Waiting(responses.asked.keys(), (clock, due - responses.elapsed))
        return Waiting(responses.asked.keys())

    def _await_person(self, person: Agent) -> ev.PersonAwaited:
        moves = {ANSWER: public_question(self._render_question(person))}
        deadline = min(filter(None, (person.timeout, self.scenario.gather.deadline)), default=None)
        return ev.PersonAwaited(agent=person.id, moves=moves, deadline=deadline)

    def _missed(self, agent: str, reason: str) -> ev.AnswerMissed:
        return ev.AnswerMissed(question=self._name, agent=agent, reason=reason)

    def _close(self) -> ev.PollClosed:
        answers = {voter: event.answer for voter, event in self._given().items()}
        return ev.PollClosed(
            poll=self._name,
            round=self._parent_scope.get("round", 1),
            tally=self._question.tally(answers, self._public),
            missing=tuple(voter for voter in self._voters if voter not in answers),
            answers=answers,
        )

    def _end_questionnaire(self) -> ev.Event:
        members, questionnaire = self._members(), self._questionnaire
        outcome = {"questions": questionnaire.outcome(members)}
        answers = ((member, questionnaire.answers_of(member)) for member in paced(members))
        return self._complete(outcome, by_arm(self.scenario, answers, dict(self._asked)))

    def _plan_ending(self, poll: ev.PollClosed) -> ev.Event | Waiting:
        result: Json = {}
        detail = ""
        if self.scenario.combine == "vote":
            result = vote(poll.tally)
        elif self.scenario.combine == "mean":
            result = {"mean": mean(self.scenario, poll.answers.values())}
        elif self.scenario.combine == "synthesize":
            synthesis = self._synthesize(poll)
            if keys := synthesis.keys:
                return Waiting(keys)
            result = {ANSWER: synthesis.answer}
            detail = f"The synthesis is missing. {synthesis.fault}" if synthesis.fault else ""
        gathered = {"answers": poll.answers, "missing": list(poll.missing)}
        outcome = result | gathered | {"closed_by": self._responses.closed_by}
        answers = (
            (self._agents[voter], {ANSWER: said}) for voter, said in paced(poll.answers.items())
        )
        arms = by_arm(self.scenario, answers, {ANSWER: self._question})
        return self._complete(outcome, arms, detail)

    def _complete(self, outcome: Json, arms: Json, detail: str = "") -> ev.RunEnded:
        if not any(closed.poll.answers for closed in self._polls):
            detail = f"{ev.NO_ANSWERS} {self._responses.first_fault}".strip()
        return self.end("completed", outcome | {BY_ARM: arms} if arms else outcome, detail)

    def _synthesize(self, poll: ev.PollClosed) -> Synthesis:
        """Return the synthesis so far. It renders templates, so `apply` may not build it."""
        if self._synthesis is None:
            panel, tokens = self.scenario, self.scenario.limits.prompt_tokens
            names = {agent.id: agent.name for agent in self._agents.values()}
            if panel.anonymous:
                names = numbered(poll.answers, "Member")
            question = self._render_public(self._question.ask)
            brief = self._render_public(panel.synthesis or "")
            answers = ((names.get(a, a), show(said)) for a, said in poll.answers.items())
            setting = count_tokens(self._render_public(panel.setting))
            room = min(int(tokens * TASK_SHARE), tokens - setting)
            self._synthesis = Synthesis(question, brief, answers, room)
        self._synthesis.catch_up(self._synthesis_events)
        return self._synthesis

    def _render_public(self, text: str) -> str:
        return self.scenario.render_public(text, self._parent_scope)

    def _scope(self, member: Agent) -> Json:
        kept = self.agent_state(member).kept | self._questionnaire.answers_of(member)
        return self._public | {"me": kept | member.own()}

    def _option_seed(self, member: Agent) -> int:
        question = (self._name,) if self.scenario.questions else ()
        return derive(self.seed, "options", member.id, *question)

    def _render_question(self, member: Agent, chain: Json | None = None) -> RenderedQuestion:
        """Return one member's question. People and programs run no chain, so that is left blank."""
        blanks = {step.id: UNDECIDED for step in self.scenario.steps}
        scope = blanks | (chain or {}) | self._scope(member)
        return self._question.render(scope, self._option_seed(member))

    def request(self, key: str) -> msg.Request:
        if self._closed:
            synthesis = self._synthesize(self._closed)
            return msg.Ask(
                **self.for_model(key),
                purpose="synthesis",
                setting=self._render_public(self.scenario.setting),
                steps=(QuestionStep(id=ANSWER, ask="{{ task }}"),),
                scope={"task": synthesis.task(key)},
                option_seed=0,
                left_out=("task",) if synthesis.shortened else (),
            )
        member = self._responses.asked[key]
        question = self._render_question(member) if member.driver == "external" else None
        topic = self._render_public(self._question.ask)
        scope = {"input": topic} | self._scope(member)
        ask = msg.Ask(
            **self.for_agent(key, member, topic),
            purpose="poll",
            setting=template(self.scenario.setting).evaluate(scope),
            history=self._questionnaire.history(member),
            steps=self._steps[self._position],
            scope=only_names(scope, self._needed),
            option_seed=self._option_seed(member),
        )
        if question:
            return delegate_question(ask, question)
        return script_ask(ask, member, scope, self._name if self.scenario.questions else ANSWER)

    def receive(self, message: msg.Message) -> None:
        waiting = self.planned
        match message:
            case msg.Say():
                self._on_say(message)
            case msg.Deadline() if waiting.deadline and waiting.deadline[0] == message.key:
                self._on_deadline()
            case msg.Answered() if self._closed and message.key in waiting.keys:
                self.emit(_synthesis_event(message))
            case msg.Blocked() if self._closed and message.key in waiting.keys:
                self.emit(ev.AnswerMissed(question=message.key, agent=None, reason=message.reason))
            case msg.Reply() if self._is_open and message.key in waiting.keys:
                self._on_reply(self._responses.asked[message.key], message)

    def _on_deadline(self) -> None:
        seconds = self._responses.next_deadline
        assert seconds is not None
        for agent in self._responses.overdue(seconds):
            self.emit(self._missed(agent, TOO_LATE))
        self.emit(ev.TimePassed(seconds=seconds))

    def _on_reply(self, member: Agent, reply: msg.Reply) -> None:
        if raw := RawAnswer.from_reply(reply, member.driver):
            try:
                self._accept(member, raw)
            except AnswerError as error:
                self.emit(self._missed(member.id, str(error)))

    def _on_say(self, say: msg.Say) -> None:
        person = self._agents.get(say.agent)
        if person is None or person.driver != "human":
            return
        try:
            if person.id not in self._responses.people or self._responses.closed_by:
                raise AnswerError("The panel is not waiting for an answer from you.")
            self._accept(person, RawAnswer.from_person(say))
        except AnswerError as error:
            self.emit(ev.MoveRefused(agent=person.id, reason=str(error)))

    def _accept(self, member: Agent, raw: RawAnswer) -> None:
        render = partial(self._render_question, member, raw.chain)
        self.emit(raw.accept(self._name, member.id, self._question, render))


def _synthesis_event(reply: msg.Answered) -> ev.Event:
    try:
        text = read_value("The synthesis", ResolvedField(), reply.answers.get(ANSWER))
    except AnswerError as error:
        return ev.AnswerMissed(question=reply.key, agent=None, reason=reply.fault or str(error))
    return ev.AnswerGiven(question=reply.key, agent=None, answer=text, **reply.marks)
