"""The society scenario: rounds of phases over a network."""

from typing import Literal

from folkmoot.domain.scenario import Scenario


class Society(Scenario):
    service = "society"

    kind: Literal["society"] = "society"
