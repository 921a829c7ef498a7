"""Wires the oracle service to the bus."""

from folkmoot.bus.node import Node
from folkmoot.bus.worker import Worker
from folkmoot.calls import Work
from folkmoot.domain.messages import Choose, ModelRequest, Recap
from folkmoot_services.oracle.choosing import choose
from folkmoot_services.oracle.recaps import recap

WORK: dict[type[ModelRequest], Work] = {Choose: choose, Recap: recap}


def mount(node: Node) -> None:
    Worker(node, "oracle", WORK).mount()
