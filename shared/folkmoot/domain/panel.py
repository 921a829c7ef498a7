"""The panel scenario: one question goes to many agents, and one answer comes back."""

from typing import Literal

from folkmoot.domain.scenario import Scenario


class Panel(Scenario):
    service = "aggregator"

    kind: Literal["panel"] = "panel"
