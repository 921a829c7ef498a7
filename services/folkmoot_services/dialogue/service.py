"""Wires the dialogue service to the bus."""

from folkmoot.bus.node import Node
from folkmoot.bus.owner import Owner
from folkmoot_services.dialogue.intake import Intake
from folkmoot_services.dialogue.machine import Dialogue
from folkmoot_services.dialogue.screen import Screen


def mount(node: Node) -> None:
    screen = Screen(node)
    Intake(node, screen).mount()
    Owner(node, Dialogue, screen.message).mount()
