"""The operator's screen for scenarios and turns."""

from folkmoot.bus.node import Node
from folkmoot.domain.base import Json
from folkmoot.domain.messages import Message


class Screen:
    def __init__(self, node: Node) -> None:
        self._node = node

    async def scenario(self, document: Json) -> None:
        """Raise InputError if the scenario is blocked."""

    async def message(self, message: Message) -> Message:
        return message
