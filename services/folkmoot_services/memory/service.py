"""Wires the memory service to the bus."""

from folkmoot.bus.node import Node
from folkmoot.bus.runs import Runs
from folkmoot.bus.worker import Worker
from folkmoot.calls import Work
from folkmoot.domain.messages import Ask, ModelRequest, Speak
from folkmoot.settings import Settings
from folkmoot_services.memory.recalling import Recaller

_SLOTS = 64


def work(runs: Runs, settings: Settings) -> dict[type[ModelRequest], Work]:
    """Return the function for each type of request. Replay calls them with no bus."""
    recall = Recaller(runs, settings).recall
    return {Speak: recall, Ask: recall}


def mount(node: Node) -> None:
    Worker(node, "memory", work(node.runs, node.settings)).mount(_SLOTS)
