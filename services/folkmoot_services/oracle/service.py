"""Wires the oracle service to the bus."""

from folkmoot.bus.node import Node
from folkmoot.bus.worker import Worker
from folkmoot.domain.messages import Choose, Recap
from folkmoot_services.oracle.choosing import choose
from folkmoot_services.oracle.recaps import recap


def mount(node: Node) -> None:
    Worker(node, "oracle", {Choose: choose, Recap: recap}).mount()
