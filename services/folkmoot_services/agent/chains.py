"""Runs a chain: questions, tools and custom steps, one after another."""

import re
from collections.abc import Awaitable, Callable, Collection, Sequence
from typing import Any

from folkmoot.calls import Calls
from folkmoot.domain.answers import AnswerError, read_answer
from folkmoot.domain.base import Json, Sampling
from folkmoot.domain.chains import CustomStep, QuestionStep, Step, ToolStep
from folkmoot.domain.expressions import ExpressionError, expression, show, template
from folkmoot.domain.fitting import TASK_SHARE, fitted, too_long
from folkmoot.domain.messages import Answered, Ask
from folkmoot.domain.question import ANSWER, Posed, Question, Slot
from folkmoot.domain.seeds import derive
from folkmoot.domain.words import count_tokens, shorten
from folkmoot.errors import InputError
from folkmoot.models.types import ModelUnavailableError
from folkmoot.plugin_calls import Kind, Plugin, PluginError
from folkmoot.plugins import find
from folkmoot_services.agent import replies
from folkmoot_services.agent.custom_steps import Interview
from folkmoot_services.agent.prompter import Prompter
from folkmoot_services.agent.speech import clean

_LONE_VALUE = re.compile(r"\{\{(?!-)((?:(?!\}\}).)+)(?<!-)\}\}", re.S)
_NOTES_SHARE, _NOTES_FRAME = 0.25, 30


async def ask(request: Ask, calls: Calls) -> Answered:
    answers: Json = {}
    try:
        await run_chain(Prompter(request, calls), request.steps, request.option_seed, answers)
    except (AnswerError, ExpressionError) as error:
        return Answered(run=request.run, key=request.key, answers=answers, fault=str(error))
    return Answered(run=request.run, key=request.key, answers=answers)


async def run_chain(prompter: Prompter, steps: Sequence[Step], seed: int, answers: Json) -> None:
    """Add each step's answer to `answers`. Raise AnswerError at the first that has none."""
    notes: Json = {}
    for step in steps:
        scope = prompter.request.scope | answers
        if isinstance(step, QuestionStep):
            posed = step.pose(scope, seed)
            if notes:
                task = with_notes(prompter, posed.ask, notes, template(step.ask).names)
                posed = posed.model_copy(update={"ask": task})
            answers[step.id] = await answer(prompter, step.id, posed, step.sampling)
            notes[step.id] = _noted(step, answers[step.id])
        else:
            args = {name: _filled(value, scope) for name, value in step.args.items()}
            if isinstance(step, ToolStep):
                result = await _use_tool(prompter.calls, step, args)
            else:
                result = await _take_step(prompter, step, args, answers, notes, seed)
            answers[step.id] = notes[step.id] = result


def with_notes(prompter: Prompter, task: str, notes: Json, shown: Collection[str] = ()) -> str:
    """Put a chain's earlier answers before `task`, but for those that it shows itself."""
    lines = [f"- {name}: {show(value)}" for name, value in notes.items() if name not in shown]
    if not lines:
        return task
    tokens = prompter.request.prompt_tokens
    left = tokens * TASK_SHARE - count_tokens(task) - _NOTES_FRAME
    lines = fitted(lines, int(min(tokens * _NOTES_SHARE, left)))
    return prompter.text("notes", notes="\n".join(lines), task=task)


def _noted(question: Question, value: Any) -> Any:
    return f"{value} ({question.score[0]} to {question.score[1]})" if question.score else value


def _filled(value: Any, scope: Json) -> Any:
    """A template that is one `{{ value }}` and nothing else keeps that value's type."""
    if not isinstance(value, str):
        return value
    lone = _LONE_VALUE.fullmatch(value)
    return (expression(lone[1]) if lone else template(value)).evaluate(scope)


async def _use_tool(calls: Calls, step: ToolStep, args: Json) -> Any:
    return await _once(calls, "tool", step.tool, step.id, lambda tool: tool.call(args))


async def _take_step(
    prompter: Prompter, step: CustomStep, args: Json, answers: Json, notes: Json, seed: int
) -> Any:
    notes = dict(notes)

    async def put(number: int, question: Question) -> Any:
        slots = {name: spec.resolve({}, seed) for name, spec in question.specs().items()}
        task = with_notes(prompter, question.ask, notes)
        posed = Posed(ask=task, slots=slots, single=not question.fields)
        name = f"{step.id}.{number}"
        # Through `once`, so that the reply is stored before the step's own code goes on.
        value = await prompter.calls.once(
            name, lambda: answer(prompter, name, posed, question.sampling)
        )
        notes[shorten(question.ask, 30)] = _noted(question, value)
        return value

    interview = Interview(prompter.request, answers, derive(prompter.request.seed, step.id))
    return await _once(
        prompter.calls, "step", step.step, step.id, lambda plugin: interview.run(plugin, args, put)
    )


async def _once(
    calls: Calls, kind: Kind, name: str, step: str, run: Callable[[Plugin], Awaitable[Any]]
) -> Any:
    """A failure is journalled too, so that a replay meets it again and needs no plugin."""

    async def produce() -> Json:
        try:
            plugin = find(kind, name)
        except InputError as error:
            # The operator's slip, as in a resume without --plugin: pause, and lose no answer.
            raise ModelUnavailableError(str(error)) from None
        try:
            return {"value": await run(plugin)}
        except (PluginError, AnswerError, ExpressionError) as error:
            return {"fault": str(error)}

    outcome = await calls.once(f"{kind} {step}", produce)
    if "fault" in outcome:
        raise AnswerError(outcome["fault"])
    return outcome["value"]


async def answer(prompter: Prompter, step: str, posed: Posed, sampling: Sampling) -> object:
    """Ask until the answer fits, or the attempts are spent."""
    if not all(slot.possible for slot in posed.slots.values()):
        raise AnswerError("The question has no possible answer.")
    request, refusal = prompter.request, ""
    if problem := too_long(count_tokens(posed.ask), request.prompt_tokens):
        raise AnswerError(problem)
    slots = None if posed.single and posed.slots[ANSWER] == Slot() else posed.slots
    for attempt in range(request.attempts):
        reply = await prompter.complete(
            f"{step}.{attempt}",
            "question",
            posed.ask,
            slots=slots,
            sampling=sampling,
            refusal=refusal,
        )
        try:
            if slots:
                return read_answer(posed, replies.values(reply, ANSWER if posed.single else None))
            name = request.agent.name if request.agent else ""
            cut_off = reply.finish == "length"
            text = clean(replies.content(reply), name, (), cut_off=cut_off)
            # A small model is cut off on purpose, as it never comes to an end.
            return read_answer(posed, text + " […]" * (cut_off and not prompter.small))
        except AnswerError as error:
            refusal = str(error)
    raise AnswerError(f"No usable answer in {request.attempts} attempts. {refusal}")
