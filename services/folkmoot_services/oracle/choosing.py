"""Chooses the next speaker: one call, which from a capable model also brings the recap."""

from functools import partial

from folkmoot.domain.expressions import Program, template
from folkmoot.domain.messages import Choose, Chosen
from folkmoot.domain.questions.answers import AnswerError, UnclearAnswerError, json_schema
from folkmoot.domain.questions.fields import ResolvedField
from folkmoot.domain.seeds import derive
from folkmoot.domain.token_budget import fitted
from folkmoot.domain.words import shorten
from folkmoot.llm.types import Prompt
from folkmoot.prompting.attempts import Attempt, first_usable
from folkmoot.prompting.calls import Calls, complete_within
from folkmoot.prompting.reply_reader import ReplyReader
from folkmoot.prompting.style import PromptStyle, style_for
from folkmoot.prompting.templates import built_in, fit
from folkmoot_services.oracle import recaps
from folkmoot_services.oracle.roster import Roster

_REASON_TOKENS = 80
_MOOD_CHARS = 40
_ASKED = "Who speaks next?"
_CHOICE_KEYS = ("next", "next_speaker", "speaker", "agent", "name")


async def choose(request: Choose, calls: Calls) -> Chosen:
    """Return the oracle's choice, which names nobody if no reply could be used."""
    question = _Question(request, style_for(calls.model))

    async def ask(attempt: Attempt) -> Chosen:
        build = partial(question.prompt, attempt.step, attempt.refusal)
        reply = await complete_within(calls, attempt.step, build, question.tokens)
        attempt.reader = ReplyReader(request, calls, attempt.step, _ASKED, reply)
        return await question.read(attempt.reader, may_ask=not attempt.is_last)

    try:
        return await first_usable("choose", request.attempts, ask)
    except AnswerError as error:
        reason = f"The oracle gave no usable choice (attempts: {request.attempts}). {error}"
        return Chosen(run=request.run, key=request.key, reason=reason)


class _Question:
    """The question of who speaks next: its prompt, and the reading of a reply to it.

    A small model is asked only who should answer the last turn, as it cannot judge more.
    """

    def __init__(self, request: Choose, style: PromptStyle) -> None:
        self._request, self._style = request, style
        self._name_only = style.one_thing_a_call
        self._may_close = request.may_close and not self._name_only
        self._roster = roster = Roster(request, may_close=self._may_close)
        self._choice = ResolvedField(options=roster.options)
        self.tokens, history = request.prompt_tokens, request.history
        if self._name_only and request.prompts.oracle is None:
            self.tokens, history = style.choice.prompt_tokens_given(self.tokens), history[-1:]
        lines = [
            line.model_copy(update={"speaker": roster.label(line.agent, line.speaker)})
            for line in history
        ]
        self._last = lines[-1].speaker if lines else ""
        self._lines = list(map(str, lines))

    def _template(self, name: str) -> Program:
        return built_in(__package__, name, self._style.template_suffix)

    def prompt(self, step: str, refusal: str, tokens: int) -> Prompt:
        request, roster = self._request, self._roster
        length = str(recaps.length_in_words(request))
        form = {"length": length, "end": roster.end if self._may_close else ""}
        form["language"] = request.language
        parts = {
            "setting": request.setting,
            "roster": roster.describe(briefly=self._name_only),
            "recap": request.recap,
            "candidates": " | ".join(roster.options),
            "last": self._last,
            "refusal": refusal,
            "format": str(self._template("format").evaluate(form)),
        }
        system, task = self._template("system"), self._template("choose")
        if request.prompts.oracle is not None:
            system, task = template(""), template(request.prompts.oracle)
        lines = fitted(self._lines, tokens // 2)
        already_cut = request.left_out if lines == self._lines else ("transcript",)
        text = fit(system, task, parts, lines, tokens, already_cut=already_cut)
        fields = {"next": self._choice}
        if not self._name_only:
            prose = ResolvedField()
            fields = {"recap": prose, "reason": prose, "next": self._choice, "mood": prose}
        sampling = self._style.choice.sampling_given(request.sampling)
        seed, schema = derive(request.seed, step), json_schema(fields)
        return Prompt(text.messages, seed, schema, sampling, left_out=text.left_out)

    async def read(self, reader: ReplyReader, *, may_ask: bool) -> Chosen:
        request, roster = self._request, self._roster
        values = reader.given = {key.lower(): value for key, value in reader.given.items()}
        key = next((key for key in _CHOICE_KEYS if key in values), "next")
        given = reader.plainly(key, alone=True)
        try:
            agent = roster.read(given)
        except UnclearAnswerError:
            if not (may_ask and reader.is_worth_asking(self._choice, given)):
                raise
            agent = roster.read((await reader.ask_again({"next": self._choice}))["next"])
        reason = recaps.plain_text(values.get("reason"))
        mood = recaps.plain_text(values.get("mood")).rstrip(".")
        if self._name_only:
            reason = f"Picked to answer {self._last}." if self._last else "Picked to begin."
        return Chosen(
            run=request.run,
            key=request.key,
            agent=agent,
            close=agent is None,
            recap=recaps.bounded(request, values.get("recap")),
            reason=shorten(reason, _REASON_TOKENS),
            mood=mood if agent and 0 < len(mood) <= _MOOD_CHARS else None,
            clarified=reader.askings > 0,
        )
