"""Wires the society service to the bus."""

from folkmoot.bus.node import Node
from folkmoot.bus.owner import Owner
from folkmoot_services.society.machine import Rounds
from folkmoot_services.society.plugins import PhaseRunner


def mount(node: Node) -> None:
    Owner(node, Rounds, PhaseRunner(node.runs).answer).mount()
