"""Proves with networkx that a protocol ends, and works out how long it can take."""

from collections.abc import Callable

import networkx as nx

from folkmoot.domain.conversation.protocol import Move, Protocol
from folkmoot.errors import ScenarioError, suggest


def _graph(
    protocol: Protocol, keep: Callable[[Move], bool] = lambda _: True
) -> "nx.MultiDiGraph[str]":
    """Return the states, joined by all moves or by those to `keep`."""
    graph: nx.MultiDiGraph[str] = nx.MultiDiGraph()
    graph.add_nodes_from(protocol.states)
    for state, name, move in protocol.moves():
        if keep(move):
            graph.add_edge(state, move.to, name)
    return graph


def check_graph(protocol: Protocol) -> None:
    """Raise ScenarioError unless each state is reached, each loop is bounded, and all can end."""
    _check_states_exist(protocol)
    graph = _graph(protocol)
    _check_all_are_reached(protocol, graph)
    _check_loops_are_bounded(protocol)
    _check_all_can_end(protocol, graph)


def _check_states_exist(protocol: Protocol) -> None:
    states = protocol.states
    named = [(protocol.start, ("start",)), *((s, ("closable",)) for s in protocol.closable)]
    targets = [(move.to, ("states", state, name, "to")) for state, name, move in protocol.moves()]
    for state, place in (*named, *targets):
        if state not in states:
            problem = f"There is no state {state!r}. {suggest(state, states)}"
            raise ScenarioError(problem, ("protocol", *place))


def _check_all_are_reached(protocol: Protocol, graph: "nx.MultiDiGraph[str]") -> None:
    reached = nx.descendants(graph, protocol.start) | {protocol.start}
    if lost := [state for state in protocol.states if state not in reached]:
        raise ScenarioError(
            f"No move leads from {protocol.start!r} to {_list(lost)}. "
            "Add a move whose `to` is that state, or remove the state.",
            ("protocol", "states", lost[0]),
        )


def _check_loops_are_bounded(protocol: Protocol) -> None:
    unbounded = _graph(protocol, lambda move: move.max is None)
    if not nx.is_directed_acyclic_graph(unbounded):
        loop = [(str(e[0]), str(e[-1])) for e in nx.find_cycle(unbounded)]
        path = " ".join(f"{state} -({name})->" for state, name in loop)
        raise ScenarioError(
            f"The loop {path} {loop[0][0]} could go on for ever. "
            "Give one of its moves a `max`, such as `max: 5`.",
            ("protocol", "states", *loop[-1]),
        )


def _check_all_can_end(protocol: Protocol, graph: "nx.MultiDiGraph[str]") -> None:
    finals = [state for state, moves in protocol.states.items() if not moves]
    ending = {state for layer in nx.bfs_layers(graph.reverse(), finals) for state in layer}
    if trapped := [state for state in protocol.states if state not in ending]:
        raise ScenarioError(
            f"No final state can be reached from {_list(trapped)}. "
            "Add a move to a state that has no moves, such as `done: {}`.",
            ("protocol", "states", trapped[0]),
        )


def _list(states: list[str]) -> str:
    shown = ", ".join(map(repr, states[:10]))
    return f"{shown}, ..." if len(states) > 10 else shown


def can_finish(protocol: Protocol, speakers: frozenset[str]) -> bool:
    """Whether the moves that are open to these ids and roles lead to a final state."""
    graph = _graph(protocol, lambda move: not move.by or not speakers.isdisjoint(move.by))
    return any(not protocol.states[state] for state in nx.dfs_preorder_nodes(graph, protocol.start))


def most_turns(protocol: Protocol) -> int:
    """Return an upper bound on the moves of one run, whatever the guards say.

    In a loop, each bounded move may be made `max` times. Before the first, and after each that
    changes the state, may come the longest stretch of the loop's unbounded moves.
    """
    unbounded = _graph(protocol, lambda move: move.max is None)
    loops = nx.condensation(nx.DiGraph(_graph(protocol)))
    most: dict[int, int] = {}
    for loop in reversed(list(nx.topological_sort(loops))):
        members = loops.nodes[loop]["members"]
        inside = [
            (move.max, move.to != state)
            for state in members
            for move in protocol.states[state].values()
            if move.max and move.to in members
        ]
        laps = 1 + sum(times for times, leaves in inside if leaves)
        lap = nx.dag_longest_path_length(unbounded.subgraph(members))
        after = max((1 + most[following] for following in loops[loop]), default=0)
        most[loop] = sum(times for times, _ in inside) + laps * int(lap) + after
    return max(most.values())
