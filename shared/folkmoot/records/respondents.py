"""A questionnaire as a table with a row for each respondent."""

from collections.abc import Sequence

from folkmoot.domain import events as ev
from folkmoot.domain.base import Json
from folkmoot.domain.panel.scenario import Panel
from folkmoot.domain.participants import participants_in
from folkmoot.domain.validation import parse_scenario
from folkmoot.records.tables import flatten, with_same_keys
from folkmoot.slicing import paced

_DETAILS = {"chain", "order", *ev.MARKS}


def respondent_rows(events: Sequence[ev.Event]) -> list[Json] | None:
    """Return the rows of a panel that has `questions`, or None for any other run."""
    setup = ev.latest_setup(events)
    if not setup.scenario.get("questions"):
        return None
    panel = parse_scenario(setup.scenario)
    assert isinstance(panel, Panel)
    members = panel.select_members(participants_in(events))
    rows: dict[str | None, Json] = {
        member.id: {"run": setup.run, "agent": member.id}
        | {"weight": panel.report.weight_of(member, panel.data)}
        | dict.fromkeys(question.id for question in panel.questions)
        | flatten({"persona": member.persona or {}, "hidden": member.hidden})
        for member in paced(members)
    }
    for event in paced(events):
        if isinstance(event, ev.PollOpened):
            asked = set(event.voters)
            for agent, row in paced(rows.items()):
                row[f"{event.poll}.status"] = "asked" if agent in asked else "skipped"
        elif isinstance(event, ev.AnswerGiven) and event.agent in rows:
            details = event.model_dump(include=_DETAILS, exclude_defaults=True)
            details |= {"status": "answered", "probability": event.probabilities or {}}
            rows[event.agent] |= flatten({event.question: event.answer})
            rows[event.agent] |= flatten(details, f"{event.question}.")
        elif isinstance(event, ev.AnswerMissed) and event.agent in rows:
            details = {"status": "missing", "reason": event.reason}
            rows[event.agent] |= flatten(details, f"{event.question}.")
    return with_same_keys(list(rows.values()), ())
