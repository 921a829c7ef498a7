"""Builds an agent's prompts and sends them. What never changes comes first, for the cache."""

from collections.abc import Mapping
from typing import Any, Literal

from folkmoot.calls import Calls, complete_within
from folkmoot.domain.answers import describe, json_schema
from folkmoot.domain.base import Sampling
from folkmoot.domain.expressions import Program, show, template
from folkmoot.domain.messages import AgentRequest, Speak
from folkmoot.domain.question import Slot
from folkmoot.domain.seeds import derive
from folkmoot.models.types import Completion, Prompt
from folkmoot.prompting import built_in, fit, render

_SMALL_WORDS = Sampling(temperature=0.7, max_tokens=70)
_SMALL_VALUES = Sampling(temperature=0.7, max_tokens=300)
_SMALL_LINES = 2
"""A small model that is shown more of the talk copies from it, or swaps the roles."""


def in_words(value: Any, indent: str = "") -> str:
    """Lay out a persona, a line for each detail."""
    if not isinstance(value, Mapping):
        return show(value)
    return "".join(
        f"\n{indent}{key.replace('_', ' ')}: {in_words(item, indent + '  ')}"
        for key, item in value.items()
        if item not in (None, "", [], {})
    )


class Prompter:
    def __init__(self, request: AgentRequest, calls: Calls) -> None:
        self.request, self.calls, self.small = request, calls, calls.model.small
        agent = request.agent
        self._parts = {
            "name": agent.name if agent else "",
            "persona": in_words(agent.persona) if agent else "",
            "private": show(agent.private) if agent else "",
            "stance": agent.stance if agent else "",
            "voice": " ".join(f'"{line}"' for line in agent.voice) if agent else "",
            "mood": agent.mood if agent else "",
            "setting": request.setting,
            "others": ", ".join(request.others),
            "opinion": request.opinion,
            "memories": "\n".join(f"- {memory}" for memory in request.memories),
            "recap": request.recap,
        }
        brief = self.small and isinstance(request, Speak)
        self._lines = list(map(str, request.history[-_SMALL_LINES if brief else 0 :]))

    def hide_transcript(self) -> None:
        """A small model that copies or answers the last line, and not its goal, needs it gone."""
        self._lines = []

    def text(self, template_name: str, /, **values: str) -> str:
        return render(self._template(template_name), {"name": self._parts["name"]} | values)

    def _template(self, name: str, override: str | None = None) -> Program:
        return built_in(__package__, name, self.small) if override is None else template(override)

    async def complete(
        self,
        step: str,
        kind: Literal["turn", "question"],
        task: str,
        *,
        slots: Mapping[str, Slot] | None,
        sampling: Sampling,
        refusal: str = "",
    ) -> Completion:
        """Ask for a JSON object with `slots`, or with None for plain words."""
        request, agent = self.request, self.request.agent
        if agent:
            system = self._template("system", agent.prompt or request.prompts.system)
        else:
            system = self._template("judge")
        user = self._template("turn", getattr(request.prompts, kind))
        parts = self._parts | {"task": task, "refusal": refusal, "format": self._format(slots)}
        sampling = sampling.over(request.sampling)
        if self.small:
            sampling = sampling.over(_SMALL_VALUES if slots else _SMALL_WORDS)
        speaks = self.small and kind == "turn" and not slots

        def build(tokens: int) -> Prompt:
            system_text, user_text = fit((system, user), parts, self._lines, tokens)
            return Prompt(
                system_text,
                user_text,
                derive(request.seed, step),
                json_schema(slots) if slots else None,
                sampling,
                prefill=f'{parts["name"]}: "' if speaks else "",
                stop=("\n",) if speaks else (),
            )

        return await complete_within(self.calls, step, build, request.prompt_tokens)

    def _format(self, slots: Mapping[str, Slot] | None) -> str:
        if not slots:
            return self.text("format_words")
        keys = (
            f"{name}: {describe(slot)}" + (f" ({slot.description})" if slot.description else "")
            for name, slot in slots.items()
        )
        return self.text("format_json", keys="\n".join(keys))
