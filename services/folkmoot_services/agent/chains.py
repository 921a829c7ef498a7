"""Answers questions, one after another."""

from collections.abc import Sequence

from folkmoot.calls import Calls
from folkmoot.domain.answers import AnswerError, read_answer
from folkmoot.domain.base import Json, Sampling
from folkmoot.domain.chains import QuestionStep, Step
from folkmoot.domain.expressions import ExpressionError
from folkmoot.domain.messages import Answered, Ask
from folkmoot.domain.question import ANSWER, Posed, Slot
from folkmoot_services.agent import replies
from folkmoot_services.agent.prompter import Prompter
from folkmoot_services.agent.speech import clean


async def ask(request: Ask, calls: Calls) -> Answered:
    answers: Json = {}
    try:
        await run_chain(Prompter(request, calls), request.steps, request.option_seed, answers)
    except (AnswerError, ExpressionError) as error:
        return Answered(run=request.run, key=request.key, answers=answers, fault=str(error))
    return Answered(run=request.run, key=request.key, answers=answers)


async def run_chain(prompter: Prompter, steps: Sequence[Step], seed: int, answers: Json) -> None:
    """Add each step's answer to `answers`. Raise AnswerError at the first that has none."""
    for step in steps:
        assert isinstance(step, QuestionStep)
        posed = step.pose(prompter.request.scope | answers, seed)
        answers[step.id] = await answer(prompter, step.id, posed, step.sampling)


async def answer(prompter: Prompter, step: str, posed: Posed, sampling: Sampling) -> object:
    """Ask until the answer fits, or the attempts are spent."""
    if not all(slot.possible for slot in posed.slots.values()):
        raise AnswerError("The question has no possible answer.")
    request, refusal = prompter.request, ""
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
            text = clean(replies.content(reply), name, (), cut_off=reply.finish == "length")
            return read_answer(posed, text)
        except AnswerError as error:
            refusal = str(error)
    raise AnswerError(f"No usable answer in {request.attempts} attempts. {refusal}")
