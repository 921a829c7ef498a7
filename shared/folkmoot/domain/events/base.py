"""What all events have, and how a stored one is read."""

import json
from typing import Any, ClassVar

from pydantic import ConfigDict

from folkmoot.domain.base import Frozen, Json

MARKS = ("edited", "clarified", "scripted")
"""The keys by which an event says that its words or values are not simply a model's reply."""


class Event(Frozen):
    """What all events have. A type that this release does not know is read as a plain Event."""

    model_config = ConfigDict(extra="allow")
    types: ClassVar[dict[str, type["Event"]]] = {}

    run: str = ""
    seq: int = 0
    type: str
    at: str = ""

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        if not cls.model_fields["type"].is_required():
            Event.types[cls.model_fields["type"].default] = cls

    def body(self) -> str:
        """Return the JSON without `run`, `seq` and `at`, which the log adds."""
        rest = self.model_dump_json(exclude={"run", "seq", "at", "type"}, exclude_defaults=True)
        return f'{{"type":"{self.type}"' + ("}" if rest == "{}" else f",{rest[1:]}")

    def to_dict(self) -> Json:
        """Return the event as it is stored."""
        return {"run": self.run, "seq": self.seq, "at": self.at, **json.loads(self.body())}


def parse_event(raw: str | bytes) -> Event:
    values = json.loads(raw)
    return Event.types.get(values["type"], Event).model_validate(values)


class PhaseEvent(Event):
    """Something that happens in a phase. Views and exports can show any such event by its keys.

    Three keys mean the same in all that have them: `agent` is who acted, `kept` has values for
    `me` by agent, and `child` is the child run that the event sums up.
    """

    round: int
    phase: str

    @property
    def actor(self) -> str | None:
        return getattr(self, "agent", None)

    @property
    def kept_values(self) -> dict[str, Json]:
        return getattr(self, "kept", {})

    @property
    def child_run(self) -> str | None:
        return getattr(self, "child", None)

    def details(self) -> Json:
        """Return the keys that say what happened, without those that say when and to whom."""
        unset = [mark for mark in MARKS if not getattr(self, mark, False)]
        found = self.model_dump(mode="json", exclude={*PhaseEvent.model_fields, "agent", *unset})
        if self.kept_values.keys() == {self.actor}:
            # Under its id, each agent's values would get columns of their own in a table.
            found["kept"] = found["kept"][self.actor]
        return found
