"""Input from outside a run, checked as far as can be before its processor has the last word."""

from collections.abc import Mapping
from typing import Any

from folkmoot.bus.control import RunControl
from folkmoot.domain.messages import Inject, Say
from folkmoot.domain.participants import find_agent_id, names_by_id
from folkmoot.domain.plain_data import check_plain
from folkmoot.domain.questions.answers import MAX_TEXT
from folkmoot.domain.words import clean_text
from folkmoot.errors import InputError


async def say(
    control: RunControl,
    run: str,
    agent: str,
    text: str,
    move: str | None = None,
    fields: Mapping[str, Any] | None = None,
) -> Say:
    agents = await control.runs.participants(run)
    humans = names_by_id(one for one in agents if one.driver == "human")
    agent = find_agent_id(agent, humans, run, "`driver: human` agent")
    move, values = check_plain({"move": move})["move"], check_plain(dict(fields or {}))
    message = Say(run=run, agent=agent, text=_bounded(text), move=move, fields=values)
    await control.post(message)
    return message


async def inject(control: RunControl, run: str, text: str, source: str = "") -> None:
    if (await control.runs.meta(run))["kind"] == "panel":
        raise InputError(f"The run {run} is a panel, which takes no news. Start another panel.")
    if not (text := _bounded(text)):
        raise InputError("The text is empty. Give the remark or the news to add.")
    source = " ".join(clean_text(source).split())[:200]
    await control.post(Inject(run=run, text=text, source=source))


def _bounded(text: object) -> str:
    if not isinstance(text, str):
        raise InputError(f"The text must be a str, not {type(text).__name__}.")
    if len(text) > MAX_TEXT:
        raise InputError(f"The text is {len(text):,} characters long; the limit is {MAX_TEXT:,}.")
    return clean_text(text)
