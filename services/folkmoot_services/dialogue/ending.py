"""When a conversation is over, and what came of it."""

from folkmoot.domain.answers import AnswerError, match_option, read_answer
from folkmoot.domain.base import Json
from folkmoot.domain.checks import evaluating
from folkmoot.domain.events import AnswerGiven, AnswerMissed, EndReason
from folkmoot.domain.expressions import expression, show
from folkmoot.domain.messages import Answered
from folkmoot.domain.question import ANSWER
from folkmoot_services.dialogue.rules import Rules


def reason_to_end(rules: Rules) -> EndReason | None:
    talk = rules.talk
    if not rules.moves or talk.closed_because is not None:
        return "completed"
    if talk.transcript.stalled:
        return "stalled"
    limit = talk.scenario.turn_limit
    return "turn_limit" if limit and talk.turn >= limit else None


def reason_for_silence(rules: Rules) -> EndReason:
    """Say why nobody can move."""
    talk, cap = rules.talk, rules.talk.scenario.limits.turns_each
    capped = [agent for agent in talk.agents.values() if cap and talk.turns_of(agent.id) >= cap]
    spoken = [name for name, move in rules.moves.items() if not move.poll]
    held_back = any(rules.allows(agent, move) for agent in capped for move in spoken)
    return "turn_limit" if held_back else "no_legal_move"


def verdict(rules: Rules, name: str, reply: Answered) -> AnswerGiven | AnswerMissed:
    try:
        if reply.fault:
            raise AnswerError(reply.fault)
        with evaluating("judge", name):
            posed = rules.talk.scenario.judge[name].pose(rules.public, seed=0)
        answer = read_answer(posed, reply.answers.get(ANSWER))
    except AnswerError as error:
        return AnswerMissed(question=name, agent=None, reason=str(error))
    return AnswerGiven(question=name, agent=None, answer=answer)


def outcome(rules: Rules) -> Json:
    talk = rules.talk
    scenario = talk.scenario
    scope = rules.public | {"agents": {a.id: rules.me(a) for a in talk.agents.values()}}

    def value(source: str, *place: str) -> object:
        with evaluating(*place):
            return expression(source).evaluate(scope, lenient=True)

    result = {name: value(source, "outcome", name) for name, source in scenario.outcome.items()}
    result |= talk.verdicts
    if unanswered := [name for name, said in talk.verdicts.items() if said is None]:
        result["missing"] = unanswered
    expected = {
        name: value(question.expect, "judge", name, "expect")
        for name, question in scenario.judge.items()
        if question.expect is not None
    }
    if expected:
        given = {name: said for name in expected if (said := talk.verdicts.get(name)) is not None}
        differing = [name for name, said in given.items() if not _agree(expected[name], said)]
        # A judge who gave no answer has not agreed.
        result["disagreements"] = differing if differing or len(given) == len(expected) else None
    return result


def _agree(wanted: object, verdict: object) -> bool:
    """A verdict that says neither yes nor no is no disagreement."""
    if isinstance(wanted, bool) and isinstance(verdict, str):
        said = match_option(verdict, ["yes", "true", "no", "false"])
        return said is None or (said in ("yes", "true")) == wanted
    return show(wanted) == show(verdict)
