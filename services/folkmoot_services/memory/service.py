"""Wires the memory service to the bus."""

from folkmoot.bus.node import Node


def mount(node: Node) -> None:
    pass
