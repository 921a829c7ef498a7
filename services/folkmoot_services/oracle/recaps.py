"""Folds turns into the running recap, which keeps to a fixed share of a prompt."""

from functools import partial

from folkmoot.domain.messages import ModelRequest, Recap, Recapped
from folkmoot.domain.seeds import derive
from folkmoot.domain.token_budget import fitted
from folkmoot.domain.words import count_tokens, shorten
from folkmoot.llm.json_extraction import json_object
from folkmoot.llm.reasoning_tags import without_reasoning
from folkmoot.llm.types import Prompt
from folkmoot.prompting.calls import Calls, complete_within
from folkmoot.prompting.style import style_for
from folkmoot.prompting.templates import built_in, fit

_MOST_TOKENS = 250
_SHARE = 8
_FRAME_TOKENS = 100


def length_in_words(request: ModelRequest) -> int:
    return _allowance(request) // 2


def _allowance(request: ModelRequest) -> int:
    return min(_MOST_TOKENS, request.prompt_tokens // _SHARE)


def plain_text(value: object) -> str:
    """Return a value from a reply on one line and without reasoning. Empty if it is not text."""
    return " ".join(without_reasoning(value).split()) if isinstance(value, str) else ""


def bounded(request: ModelRequest, text: object) -> str | None:
    """Return a model's recap within its allowance, or None if it gave none."""
    return shorten(plain_text(text), _allowance(request)) or None


async def recap(request: Recap, calls: Calls) -> Recapped:
    """Return the recap with the request's history in it. It is None if the model gave none."""
    style = style_for(calls.model)
    system = built_in(__package__, "recap_system", style.template_suffix)
    user = built_in(__package__, "recap", style.template_suffix)
    heard = list(map(str, request.history))
    length = str(length_in_words(request))
    parts = {"setting": request.setting, "recap": request.recap, "length": length}
    parts["language"] = request.language
    sampling = style.recap.sampling_given(request.sampling)
    budget = style.recap.prompt_tokens_given(request.prompt_tokens)

    def build(step: str, tokens: int) -> Prompt:
        room = tokens - _FRAME_TOKENS - count_tokens(request.recap + request.setting)
        # Long lines are shortened, as a line that is dropped is never recapped.
        lines = fitted(heard, max(room, tokens // 3))
        already_cut = () if lines == heard else ("transcript",)
        text = fit(system, user, parts, lines, tokens, already_cut=already_cut)
        seed = derive(request.seed, step)
        return Prompt(text.messages, seed, None, sampling, left_out=text.left_out)

    summary = None
    for attempt in range(request.attempts):
        step = f"recap.{attempt}"
        reply = await complete_within(calls, step, partial(build, step), budget)
        text: object = reply.text
        if reply.text.lstrip().startswith(("{", "```")):
            text = (json_object(reply.text) or {}).get("recap")
        elif reply.finish == "length" and "." in reply.text:
            text = reply.text[: reply.text.rindex(".") + 1]
        if reply.finish != "refusal" and (summary := bounded(request, text)):
            break
    return Recapped(run=request.run, key=request.key, recap=summary)
