"""Finds where `assign`, `anonymous` and their like will not do what they seem to."""

import re
from collections.abc import Iterator
from contextlib import suppress

from folkmoot.domain.agents import Agent, gist
from folkmoot.domain.by_arm import MOST_ARMS
from folkmoot.domain.conversation.rules import Judgement
from folkmoot.domain.conversation.scenario import Conversation
from folkmoot.domain.expressions import ExpressionError, expression, template
from folkmoot.domain.memory import Retrieval
from folkmoot.domain.panel.scenario import Panel
from folkmoot.domain.parts import written_parts
from folkmoot.domain.questions.chains import QuestionStep
from folkmoot.domain.questions.question import Question
from folkmoot.domain.scenario import Prompts, Scenario
from folkmoot.domain.society.phases.broadcast import Broadcast

Parts = list[tuple[str, object]]
"""What a scenario's author wrote, each part with its dotted place."""

_ABOUT_AGENTS = ("me", "other", "cast", "agents")


def experiment_warnings(scenario: Scenario) -> Iterator[str]:
    """Yield a sentence for each, with the fix."""
    parts = list(written_parts(scenario))
    yield from _arms(scenario, parts)
    yield from _replaced_templates(parts)
    yield from _language(scenario, parts)
    yield from _recall(scenario, parts)
    yield from _option_order(parts)
    yield from _elicitation(scenario, parts)
    if isinstance(scenario, Panel):
        yield from _real_answers(scenario)
    if scenario.anonymous:
        yield from _names(scenario, parts)


def _arms(scenario: Scenario, parts: Parts) -> Iterator[str]:
    if not scenario.assign:
        return
    texts = [part for _, part in parts if isinstance(part, str)]
    texts += (gist(entry.answers) for entry in scenario.entries if entry.answers)
    reading = " ".join(text for text in texts if "hidden" in text)
    for factor, due in scenario.arm_sizes().items():
        if small := [arm for arm, size in due.items() if size < 1 and scenario.assign[factor][arm]]:
            yield (
                f"There are too few agents for assign.{factor}: the arm {small[0]!r} may get "
                "nobody. Add agents, or change the weights."
            )
        if len(due) > MOST_ARMS:
            yield (
                f"assign.{factor} has over {MOST_ARMS} arms, so there are no results by arm for "
                f"it. An export has each agent's in the column hidden.{factor}."
            )
        if not re.search(rf"\b{factor}\b", reading) and not any(scenario.plugin_calls()):
            yield (
                f"Nothing reads me.hidden.{factor}, so its arms are all treated alike. "
                "Use it in a `when` or a template."
            )


def _replaced_templates(parts: Parts) -> Iterator[str]:
    has_pins = any(isinstance(part, Broadcast) and part.pin for _, part in parts)
    has_judges = any(isinstance(part, Judgement) for _, part in parts)
    for place, prompts in parts:
        if not isinstance(prompts, Prompts):
            continue
        if has_judges and _lacks(prompts.question, "transcript"):
            yield (
                f"Judges are asked with {place}.question, which shows them no conversation. "
                "Add {{ transcript }} to it."
            )
        for name, source in (("turn", prompts.turn), ("question", prompts.question)):
            if has_pins and _lacks(source, "pinned"):
                yield f"{place}.{name} shows no pinned broadcast. Add {{{{ pinned }}}} to it."


def _language(scenario: Scenario, parts: Parts) -> Iterator[str]:
    systems: dict[str, str | None] = {
        f"The prompt of {e.name}" if isinstance(e, Agent) else "A group's prompt": e.prompt
        for e in scenario.entries
        if e.prompt
    }
    systems |= {f"{at}.system": part.system for at, part in parts if isinstance(part, Prompts)}
    lacking = (place for place, source in systems.items() if _lacks(source, "language"))
    if scenario.language and (first := next(lacking, None)):
        yield f"{first} does not ask for {scenario.language}. Add {{{{ language }}}} to it."


def _lacks(source: str | None, name: str) -> bool:
    return bool(source) and name not in template(source or "").names


def _recall(scenario: Scenario, parts: Parts) -> Iterator[str]:
    for place, memory in parts:
        if isinstance(memory, Retrieval) and memory.recall != "retrieval" and not memory.top:
            yield f"{place}.top is 0, so nothing is recalled whatever `recall` says. Remove one."
    window = scenario.limits.window
    if isinstance(scenario, Conversation) and scenario.memory.last is not None and window is None:
        yield (
            "memory.recall does not shorten a conversation's transcript. "
            f"To show only the last turns, set limits.window to {scenario.memory.last}."
        )
    if isinstance(scenario, Panel) and window is not None:
        yield "limits.window counts the turns of a conversation, and a panel has none. Remove it."


def _option_order(parts: Parts) -> Iterator[str]:
    for place, question in parts:
        if not isinstance(question, Question):
            continue
        if question.shuffle == "record" and isinstance(question, QuestionStep | Judgement):
            yield (
                f"{place}: only a poll or a panel records the order of its options. "
                "Use `shuffle: false`, or read it with `folkmoot prompts`."
            )
        fields = (question.fields or {}).items()
        mixed = [name for name, spec in fields if spec.options and spec.shuffle]
        if mixed and not question.shuffle:
            yield (
                f"{place}: `shuffle: false` does not reach into `fields`. "
                f"To fix the order, write it in the field {mixed[0]!r}."
            )


def _elicitation(scenario: Scenario, parts: Parts) -> Iterator[str]:
    for place, question in parts:
        if not isinstance(question, Question):
            continue
        if question.elicitation(scenario.elicit) != "sample":
            sampling = question.sampling.over(scenario.sampling)
            if sampling.model_dump(exclude={"temperature", "max_tokens"}, exclude_none=True):
                yield f"{place} is answered by probabilities, to which only `temperature` applies."
            if question.shuffle == "record":
                yield f"{place} is asked in two orders, so it records none. Remove `shuffle`."
        elif scenario.elicit != "sample" and not (question.elicit or question.is_free_text):
            yield (
                f"{place} has more than one value in its answer, so it is sampled, and shares no "
                "call. To confirm that, give it `elicit: sample`."
            )


def _real_answers(panel: Panel) -> Iterator[str]:
    for name, source in panel.report.against.items():
        for path in expression(source).paths:
            if path[:2] in (("me", "persona"), ("me", "private")):
                yield (
                    f"report.against.{name} reads {'.'.join(path)}, which prompts show. If that "
                    "is the real answer, the model can copy it: make it `hidden`."
                )


def _names(scenario: Scenario, parts: Parts) -> Iterator[str]:
    for place, source in parts:
        if isinstance(source, str) and "{{" in source and (name := _name_read_by(source)):
            yield f"{place} quotes {name}, which `anonymous` does not hide. Leave it out."
    for agent in scenario.entries:
        if isinstance(agent, Agent) and not agent.name.startswith("Agent "):
            memories = agent.memories if isinstance(agent.memories, tuple) else ()
            shown = gist([agent.persona, agent.stance, *agent.voice, *memories, scenario.setting])
            if agent.name in shown and re.search(rf"\b{re.escape(agent.name)}\b", shown):
                yield (
                    f"The name {agent.name} is in that agent's own texts or in the setting, "
                    "where `anonymous` does not hide it. Take it out."
                )
                return


def _name_read_by(source: str) -> str | None:
    # A text that is taken as written need not be a template at all.
    with suppress(ExpressionError):
        for path in template(source).paths:
            is_detail = not {"persona", "private", "hidden"}.isdisjoint(path)
            if path[0] in _ABOUT_AGENTS and path[-1] == "name" and not is_detail:
                return ".".join(path)
    return None
