"""Wires the agent worker to the bus."""

from folkmoot.bus.node import Node
from folkmoot.bus.worker import Worker
from folkmoot.domain.messages import Ask, Speak
from folkmoot_services.agent.chains import ask
from folkmoot_services.agent.turns import speak


def mount(node: Node) -> None:
    Worker(node, "agent", {Speak: speak, Ask: ask}).mount()
