"""What a reply, a person's words or a missed deadline adds to the log.

A reply of the wrong kind, or from the wrong kind of agent, adds nothing.
"""

from functools import partial

from folkmoot.domain import events as ev
from folkmoot.domain import messages as msg
from folkmoot.domain.agents import Agent
from folkmoot.domain.checks import evaluating
from folkmoot.domain.conversation.routing import Candidates, longest_silent
from folkmoot.domain.expressions import ExpressionError
from folkmoot.domain.external import proposal_of
from folkmoot.domain.questions.answers import AnswerError
from folkmoot.domain.raw_answers import TOO_LATE, RawAnswer
from folkmoot.domain.words import clean_text
from folkmoot_services.dialogue import ending, polls
from folkmoot_services.dialogue.referee import NO_MOVE, Referee
from folkmoot_services.dialogue.state import Ballot, ConversationState

_MAX_REASON = 2_000


def on_turn(referee: Referee, agent: Agent, reply: msg.Reply) -> list[ev.Event]:
    match agent.driver, reply:
        case "model", msg.Proposal() as proposal:
            return _on_proposal(referee, agent, proposal)
        case "external", msg.ExternalReply() as external:
            return _on_proposal(referee, agent, proposal_of(external))
        case "model" | "external", msg.Blocked(reason=reason):
            return [_refusal(agent, reason)]
    return []


def _on_proposal(referee: Referee, agent: Agent, proposal: msg.Proposal) -> list[ev.Event]:
    """Accept or refuse a move. A person who speaks out of turn is made the speaker first."""
    try:
        turn = referee.accept(agent, proposal)
    except AnswerError as error:
        if proposal.scripted:
            # Asked again, a script would give the same.
            raise ExpressionError(
                f"The `answers` of {agent.name} give no legal move. {error}"
            ) from None
        return [_refusal(agent, str(error))]
    if referee.state.speaker == agent.id:
        return [turn]
    return [ev.SpeakerChosen(agent=agent.id, by="rule"), turn]


def on_vote(referee: Referee, ballot: Ballot, voter: Agent, reply: msg.Reply) -> list[ev.Event]:
    raw = RawAnswer.from_reply(reply, voter.driver)
    return [_read_vote(referee, ballot, voter, raw)] if raw else []


def _read_vote(referee: Referee, ballot: Ballot, voter: Agent, raw: RawAnswer) -> ev.Event:
    """Record a vote. One that does not fit is missing, though a person may try again."""
    render = partial(polls.render_question, referee, ballot, voter, raw.chain or None)
    try:
        return raw.accept(ballot.move, voter.id, polls.question_of(referee, ballot), render)
    except AnswerError as error:
        refused = _refusal(voter, str(error))
    if voter.driver == "human":
        return refused
    return ev.AnswerMissed(question=ballot.move, agent=voter.id, reason=refused.reason)


def on_verdict(referee: Referee, name: str, reply: msg.Reply) -> list[ev.Event]:
    """Read a judge's reply to the question `name`."""
    if (raw := RawAnswer.from_reply(reply, "model")) is None:
        return []
    question = referee.state.scenario.judge[name]
    try:
        with evaluating("judge", name):
            return [raw.accept(name, None, question, lambda: question.render(referee.public, 0))]
    except AnswerError as error:
        return [ev.AnswerMissed(question=name, agent=None, reason=str(error))]


def on_recap(state: ConversationState, reply: msg.Reply) -> list[ev.Event]:
    if not isinstance(reply, msg.Recapped | msg.Blocked):
        return []
    recap = reply.recap if isinstance(reply, msg.Recapped) else None
    return [ev.TalkRecapped(recap=recap, lines=state.transcript.start)]


def on_choice(state: ConversationState, candidates: Candidates, reply: msg.Reply) -> list[ev.Event]:
    """Take the oracle's choice: the next speaker, or to close the conversation."""
    match reply:
        case msg.Chosen(close=True) if candidates.may_close:
            recap = reply.recap or state.transcript.recap
            return [ev.TalkClosed(recap=recap, reason=reply.reason, clarified=reply.clarified)]
        case msg.Chosen() if reply.agent in candidates.agents:
            choice = reply.model_dump(include={"agent", "reason", "mood", "clarified"})
            return [ev.SpeakerChosen(by="oracle", recap=reply.recap or "", **choice)]
        case msg.Chosen() | msg.Blocked():
            agent = longest_silent(candidates.agents, state.order.spoke_at)
            reason = reply.reason or "The oracle named nobody who may speak."
            return [ev.SpeakerChosen(agent=agent, by="fallback", reason=reason)]
    return []


def on_say(referee: Referee, say: msg.Say) -> list[ev.Event]:
    """Take a person's turn or vote. The log always gets a response, as `say` looks for it there."""
    state, agent = referee.state, referee.state.agents.get(say.agent)
    if agent is None or agent.driver != "human":
        return []
    if state.ballot and agent.id in state.ballot.open_for:
        return [_read_vote(referee, state.ballot, agent, RawAnswer.from_person(say))]
    if state.ballot and referee.moves[state.ballot.move].heard_by is not None:
        return [_refusal(agent, NO_MOVE)]
    if state.ballot or state.verdicts or ending.reason_to_end(referee):
        return [_refusal(agent, "A poll is open." if state.ballot else "The talk is over.")]
    proposal = msg.Proposal(
        run=say.run, key="", move=say.move, fields=say.fields, text=say.text, fault=say.blocked
    )
    return _on_proposal(referee, agent, proposal)


def on_deadline(state: ConversationState) -> list[ev.Event]:
    """Pass over the speaker, or the voters who have a deadline."""
    if ballot := state.ballot:
        late = (voter for voter in ballot.open_for if state.agents[voter].timeout)
        return [ev.AnswerMissed(question=ballot.move, agent=v, reason=TOO_LATE) for v in late]
    return [ev.TurnMissed(agent=state.speaker)] if state.speaker else []


def _refusal(agent: Agent, reason: str) -> ev.MoveRefused:
    return ev.MoveRefused(agent=agent.id, reason=clean_text(reason[:_MAX_REASON]))
