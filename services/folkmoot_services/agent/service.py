"""Wires the agent worker to the bus."""

from folkmoot.bus.node import Node
from folkmoot.bus.worker import Worker
from folkmoot.calls import Work
from folkmoot.domain.messages import Ask, ModelRequest, Speak
from folkmoot_services.agent.chains import ask
from folkmoot_services.agent.turns import speak

WORK: dict[type[ModelRequest], Work] = {Speak: speak, Ask: ask}


def mount(node: Node) -> None:
    Worker(node, "agent", WORK).mount()
