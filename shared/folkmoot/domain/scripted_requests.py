"""Adds an agent's `answers` to the requests that they apply to."""

from collections.abc import Sequence
from typing import Any

from folkmoot.domain.agents import Agent
from folkmoot.domain.base import Json
from folkmoot.domain.expressions import only_names
from folkmoot.domain.messages import AgentRequest, Ask, Speak
from folkmoot.domain.questions.chains import QuestionStep, Step
from folkmoot.domain.questions.question import ANSWER
from folkmoot.domain.scripts import programs
from folkmoot.domain.society.feed_request import Act


def script_ask(ask: Ask, agent: Agent, scope: Json, question: str | None = None) -> Ask:
    """Return `ask` with the scripts for its steps. `question` is the id of its last step.

    If that one is scripted, the chain that leads up to it is not run.
    """
    if not agent.answers:
        return ask
    if question in agent.answers:
        steps, scripts = ask.steps[-1:], {ask.steps[-1].id: agent.answers[question]}
    else:
        steps, scripts = ask.steps, only_names(agent.answers, _questions_in(ask.steps))
    update = _scripted_fields(ask, scripts, scope, needs_model=len(scripts) < len(steps))
    return ask.model_copy(update=update | {"steps": steps})


def script_turn(speak: Speak, agent: Agent, scope: Json) -> Speak:
    """Return `speak` with the scripts for its moves, and for the steps of their chains."""
    if not agent.answers:
        return speak
    steps = [step for move in speak.moves.values() for step in _questions_in(move.chain)]
    scripts = only_names(agent.answers, [*speak.moves, *steps])
    needs_model = not scripts.keys() >= speak.moves.keys()
    return speak.model_copy(update=_scripted_fields(speak, scripts, scope, needs_model=needs_model))


def script_action(act: Act, script: Any, scope: Json) -> Act:
    """Return `act` with the script that chooses the action."""
    return act.model_copy(update=_scripted_fields(act, {ANSWER: script}, scope, needs_model=False))


def _questions_in(chain: Sequence[Step]) -> list[str]:
    return [step.id for step in chain if isinstance(step, QuestionStep) and step.id != ANSWER]


def _scripted_fields(
    request: AgentRequest, scripts: Json, scope: Json, *, needs_model: bool
) -> dict[str, Any]:
    """Return the fields of a request that has `scripts`, and the names that they read."""
    names = {name for program in programs(scripts) for name in program.names}
    if any(isinstance(script, list) for script in scripts.values()):
        names.add("me")  # Its `count` picks the line.
    recall = request.recall if needs_model else None
    return {"scripts": scripts, "scope": request.scope | only_names(scope, names), "recall": recall}
