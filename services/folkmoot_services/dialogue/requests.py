"""What a conversation asks of agents, judges and the oracle. Private facts go to their owner."""

from collections.abc import Iterable
from typing import Any

from folkmoot.domain.agents import Agent
from folkmoot.domain.anonymity import PARTNER, YOU
from folkmoot.domain.base import Json
from folkmoot.domain.checks import evaluating
from folkmoot.domain.conversation.routing import Candidates
from folkmoot.domain.conversation.scenario import Conversation
from folkmoot.domain.expressions import UNDECIDED, expression, only_names, show, template
from folkmoot.domain.external import delegate_question, delegate_turn
from folkmoot.domain.machine import Machine
from folkmoot.domain.messages import (
    Ask,
    Choose,
    LegalMove,
    Recap,
    Request,
    Speak,
    SpeakerProfile,
    Utterance,
)
from folkmoot.domain.questions.chains import QuestionStep, Step, names_used
from folkmoot.domain.scripted_requests import script_ask, script_turn
from folkmoot.domain.words import shorten
from folkmoot_services.dialogue import polls
from folkmoot_services.dialogue.referee import Referee
from folkmoot_services.dialogue.state import Ballot, ConversationState

Run = Machine[Conversation]

_ORACLE_UTTERANCES = 6
_ABOUT_TOKENS = 40


def offered_moves(referee: Referee, agent: Agent) -> dict[str, LegalMove]:
    """Return the agent's legal moves, each with its goal rendered as far as it can be."""
    offered = {}
    for name, fields in referee.legal_moves(agent).items():
        move = referee.moves[name]
        chain = referee.state.scenario.chains[move.chain] if move.chain else ()
        goal = template(move.goal)
        fresh = goal.names & {*fields, *move.let, *(step.id for step in chain)}
        scope = referee.scope(agent) | dict.fromkeys(fresh, UNDECIDED) if goal.names else {}
        with referee.at_place(name, "goal"):
            known = goal.evaluate(scope)
        offered[name] = LegalMove(
            goal=known,
            fields=fields,
            fresh_goal=move.goal if fresh else None,
            let=move.let if fresh else {},
            chain=chain,
            scripted=move.text is not None,
            sampling=move.sampling,
        )
    return offered


def speak(run: Run, referee: Referee, agent: Agent, key: str) -> Request | None:
    if agent.driver == "human":
        return None
    state, moves = referee.state, offered_moves(referee, agent)
    needed: set[str] = set()
    for move in moves.values():
        needed.update(names_used(move.chain), template(move.fresh_goal or "").names)
        needed.update(name for source in move.let.values() for name in expression(source).names)
    common = _for_agent(run, referee, key, agent, " ".join(m.goal for m in moves.values()), needed)
    request = Speak(**common, moves=moves, refusal=state.refusal)
    if agent.answers:
        return script_turn(request, agent, _script_scope(referee, agent, request))
    if agent.driver == "model":
        return request
    return delegate_turn(request, state.transcript.before_window())


def vote(run: Run, referee: Referee, ballot: Ballot, agent: Agent, key: str) -> Request | None:
    if agent.driver == "human":
        return None
    question, chain = polls.question_of(referee, ballot), referee.moves[ballot.move].chain
    before = referee.state.scenario.chains[chain] if chain else ()
    steps: tuple[Step, ...] = (*before, QuestionStep.of(question))
    common = _for_agent(run, referee, key, agent, question.ask, names_used(steps))
    ask = Ask(**common, purpose="poll", steps=steps, option_seed=referee.option_seed(agent))
    if agent.answers:
        return script_ask(ask, agent, _script_scope(referee, agent, ask), ballot.move)
    if agent.driver == "model":
        return ask
    return delegate_question(ask, polls.render_question(referee, ballot, agent, None))


def _script_scope(referee: Referee, agent: Agent, request: Ask | Speak) -> Json:
    return referee.scope(agent) | {"input": request.history[-1].text if request.history else ""}


def _for_agent(
    run: Run, referee: Referee, key: str, agent: Agent, topic: str, needed: Iterable[str]
) -> dict[str, Any]:
    """Return what an agent's requests share. Of its scope, only the `needed` names are sent."""
    state, history = referee.state, referee.state.transcript.shown_to(agent.id)
    heard = history[-1].text if history else ""
    if mood := state.moods.get(agent.id):
        agent = agent.model_copy(update={"mood": mood})
    setting, wanted = template(state.scenario.setting), set(needed)
    scope = referee.scope(agent) | {"input": heard} if wanted or setting.names else {}
    common = run.for_agent(key, agent, f"{heard} {topic}".strip() or state.scenario.setting)
    common |= {
        "memories": (*common["memories"], *state.transcript.reminders(agent.id)),
        "left_out": ("transcript",) if state.transcript.is_cut_for(agent.id) else (),
        "setting": _setting(run, scope),
        "recap": state.transcript.shown_recap if state.scenario.limits.window is None else "",
        "history": history,
        "others": tuple(name for other, name in state.names.items() if other != agent.id),
        "scope": only_names(scope, wanted),
    }
    return _anonymous(common, state, agent) if state.scenario.anonymous else common


def aliases(state: ConversationState, agent: Agent) -> dict[str, str]:
    """Return what an anonymous agent's prompts call everyone. Two need no numbers."""
    if len(state.agents) > 2:
        return state.names
    return dict.fromkeys(state.agents, PARTNER) | {agent.id: YOU}


def _anonymous(fields: dict[str, Any], state: ConversationState, agent: Agent) -> dict[str, Any]:
    """Word a request's fields from the side of `agent`. The transcript has everyone's number."""
    own = state.names[agent.id]
    if len(state.agents) > 2:
        return fields | {"alias": own}
    called = aliases(state, agent)

    def as_heard(said: Utterance) -> Utterance:
        if said.agent not in called:
            return said
        speaker = said.speaker.replace(state.names[said.agent], called[said.agent])
        return said.model_copy(update={"speaker": speaker})

    return fields | {
        "history": tuple(map(as_heard, fields["history"])),
        "others": tuple(PARTNER.lower() for _ in fields["others"]),
        "recap": fields["recap"] and f"{fields['recap']} (You are {own}.)",
    }


def _setting(run: Run, scope: Json) -> str:
    with evaluating("setting"):
        return str(template(run.scenario.setting).evaluate(scope))


def _for_onlooker(run: Run, referee: Referee, key: str) -> dict[str, Any]:
    """Return what the requests of judges and the oracle share: nothing of any one agent."""
    scope = referee.public | {"me": UNDECIDED, "other": UNDECIDED}
    return run.for_model(key) | {"setting": _setting(run, scope)}


def judge(run: Run, referee: Referee, name: str, key: str) -> Ask:
    steps, transcript = (QuestionStep.of(run.scenario.judge[name]),), referee.state.transcript
    first = min(transcript.recapped, transcript.start)
    common = _for_onlooker(run, referee, key)
    return Ask(
        **common,
        purpose="judge",
        steps=steps,
        scope=only_names(referee.public, set(names_used(steps))),
        recap=transcript.recap if transcript.start else "",
        history=transcript.with_all_whispers(first),
        left_out=("transcript",) if first else (),
        option_seed=common["seed"],
    )


def choose(run: Run, referee: Referee, candidates: Candidates, key: str) -> Choose:
    state, transcript = referee.state, referee.state.transcript
    first = min(transcript.recapped, len(transcript.utterances) - _ORACLE_UTTERANCES)
    speakers = (
        SpeakerProfile(
            id=agent.id,
            name=state.names[agent.id],
            about=shorten(agent.stance or show(agent.persona), _ABOUT_TOKENS),
            turns=state.public_turns[agent.id],
        )
        for agent in state.agents.values()
    )
    return Choose(
        **_for_onlooker(run, referee, key),
        recap=transcript.recap,
        history=tuple(transcript.utterances[max(first, transcript.start) :]),
        left_out=("transcript",) if transcript.start > max(first, 0) else (),
        seats=tuple(speakers),
        candidates=candidates.agents,
        may_close=candidates.may_close,
    )


def recap(run: Run, referee: Referee, key: str) -> Recap:
    transcript = referee.state.transcript
    return Recap(
        **_for_onlooker(run, referee, key),
        recap=transcript.recap,
        history=tuple(transcript.utterances[transcript.recapped : transcript.start]),
    )
