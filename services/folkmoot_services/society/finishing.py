"""Whether the agents who meet in a talk can get to the end of its protocol."""

from collections.abc import Iterable

from folkmoot.domain.agents import Agent
from folkmoot.domain.conversation.protocol import Protocol


class FinishCheck:
    """A test of pairs or groups. It searches the protocol once for each mix of ids and roles."""

    def __init__(self, protocol: Protocol) -> None:
        self._protocol = protocol
        self._reserved = frozenset(name for _, _, move in protocol.moves() for name in move.by)
        self._results: dict[frozenset[str], bool] = {}

    def names_of(self, agents: Iterable[Agent]) -> frozenset[str]:
        """Return those of the agents' ids and roles that some move is reserved for."""
        return self._reserved & {name for agent in agents for name in (agent.id, agent.role)}

    def can_finish(self, agents: Iterable[Agent]) -> bool:
        if not self._reserved:
            return True
        names = self.names_of(agents)
        if names not in self._results:
            # networkx is slow to import, which most societies need not wait for.
            from folkmoot.domain.conversation.graph import can_finish

            self._results[names] = can_finish(self._protocol, names)
        return self._results[names]
