"""Gets a probability for each answer to a question, and draws the agent's own answer from them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from folkmoot.domain.base import Json, Sampling
from folkmoot.domain.questions.answers import AnswerError, json_schema, read_fields
from folkmoot.domain.questions.chains import QuestionStep
from folkmoot.domain.questions.fields import ResolvedField
from folkmoot.domain.questions.probabilities import LETTERS, Probabilities, combined, draw, too_many
from folkmoot.domain.questions.question import ANSWER
from folkmoot.llm.json_extraction import is_only_json, json_object
from folkmoot.llm.types import Prompt
from folkmoot.prompting.attempts import Attempt, first_usable
from folkmoot.prompting.reply_reader import content
from folkmoot_services.agent.prompter import Prompter
from folkmoot_services.agent.questions import require_room
from folkmoot_services.agent.task import Task

LEAST_ON_LETTERS = 0.5
"""If less of the probability than this is on the legal letters, the model was not choosing one."""

_SLACK = 0.1
"""How far from 1 the sum of stated probabilities may be."""
_BEFORE_LETTER = "Answer:"
"""Starts a small model's reply. Left to itself, it often begins to reason instead."""
_ONE_TOKEN = Sampling(temperature=1, max_tokens=1)
_LIKELIEST_WORDS = Sampling(temperature=0)
_PROBABILITY = ResolvedField(type="number", min=0, max=1)


async def drawn_answer(
    prompter: Prompter, step: QuestionStep, scope: Json, task: Task
) -> tuple[Any, Probabilities]:
    """Return the answer and the probabilities that it was drawn from, or raise AnswerError."""
    request = prompter.request
    choices = step.specs()[ANSWER].computed(scope).choices() or {}
    if not choices:
        raise AnswerError("The question has no answer.")
    if problem := too_many(len(choices)):
        raise AnswerError(problem)
    require_room(prompter, task.text)
    ask = _by_letters if step.elicitation(request.elicit) == "logprobs" else _as_stated
    orders = _orders(step, list(choices))
    found = [await ask(prompter, f"{step.id}.{way}", task, order) for way, order in orders.items()]
    probabilities = combined(found, task.sampling.over(request.sampling).temperature)
    label = draw(probabilities, request.seed, step.id)
    return choices[label], {each: probabilities[each] for each in choices}


def _orders(step: QuestionStep, labels: list[str]) -> dict[str, list[str]]:
    """Return the orders in which the answers are listed: both ways, unless the step fixes one."""
    if step.shuffle is False:
        return {"forwards": labels}
    if step.shuffle == "reverse":
        return {"backwards": labels[::-1]}
    return {"forwards": labels, "backwards": labels[::-1]}


def _one_line(text: str) -> str:
    return " ".join(text.split())


async def _by_letters(
    prompter: Prompter, step: str, task: Task, labels: Sequence[str]
) -> dict[str, float]:
    lettered = dict(zip(LETTERS, labels, strict=False))
    lines = "\n".join(f"{letter}. {_one_line(label)}" for letter, label in lettered.items())
    form = Prompt((), seed=0, sampling=_ONE_TOKEN, letters="".join(lettered), shared=True)
    if prompter.style.prefills_turns:
        form = replace(form, prefill=_BEFORE_LETTER)
    reply = await prompter.send(step, task, prompter.text("format_letter", options=lines), form)
    if reply.letters is None:
        raise AnswerError(reply.fault or "The reply was empty.")
    if (legal := sum(reply.letters.values())) < LEAST_ON_LETTERS:
        raise AnswerError(f"Only {legal:.0%} of the probability fell on the legal letters.")
    return {label: reply.letters[letter] for letter, label in lettered.items()}


async def _as_stated(
    prompter: Prompter, step: str, task: Task, labels: Sequence[str]
) -> dict[str, float]:
    fields = dict.fromkeys(labels, _PROBABILITY)
    how = prompter.text("format_probabilities", options="\n".join(map(_one_line, labels)))
    limit = task.sampling.over(prompter.request.sampling).over(prompter.style.sampling).max_tokens
    sampling = _LIKELIEST_WORDS.model_copy(update={"max_tokens": limit})
    attempts = prompter.request.attempts
    seeds = iter(range(attempts))

    async def ask(attempt: Attempt) -> dict[str, float]:
        form = Prompt((), next(seeds), json_schema(fields), sampling, shared=True)
        refused = replace(task, refusal=attempt.refusal)
        text = content(await prompter.send(attempt.step, refused, how, form))
        if not is_only_json(text) or (given := json_object(text)) is None:
            raise AnswerError("The reply was not one JSON object.")
        stated = read_fields(fields, given)
        if abs((total := sum(stated.values())) - 1) > _SLACK + 1e-9:
            raise AnswerError(f"The probabilities add up to {total:.2g}, and must add up to 1.")
        return stated

    try:
        return await first_usable(step, attempts, ask)
    except AnswerError as error:
        raise AnswerError(f"No usable probabilities in {attempts} attempts. {error}") from None
