"""Draws a society's last network, or who spoke after whom in a conversation."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain, islice
from typing import Any

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from folkmoot.domain import events as ev
from folkmoot.errors import InputError
from folkmoot.records.graph import RunGraph, run_graph
from folkmoot.studies.drawing import COLOURS, GREY, Plot, canvas, finish, label, legend
from folkmoot.studies.outcome_names import is_score

_MAX_NODES = 400
_MAX_TIES = 3000
_NAMED = 30

_Places = Mapping[str, Any]
"""Each agent's x and y."""


def network_plot(events: Sequence[ev.Event], title: str) -> Plot | None:
    """Return None where there is no network to speak of: no ties, or only two agents."""
    try:
        run = run_graph(events)
    except InputError:
        return None
    graph = _as_networkx(run)
    all_agents, all_ties = len(graph), graph.number_of_edges()
    if not all_ties or (run.replies and all_agents < 3):
        return None
    if all_agents > _MAX_NODES:
        _keep_centre(graph)
    ties = list(islice(graph.edges(data="weight", default=1), _MAX_TIES))
    sheet, axes = canvas(title, 3.8)
    if len(graph) < all_agents or len(ties) < all_ties:
        part = f"{len(graph):,} of {all_agents:,} agents, {len(ties):,} of {all_ties:,} ties"
        axes.set_title(part, size=8, weight="normal")
    places = nx.circular_layout(graph)
    if not run.replies:
        places = nx.spring_layout(
            graph.to_undirected(as_view=True), pos=places, seed=0, iterations=100
        )
    _draw_ties(axes, run, ties, places)
    question, answers = _answers(graph)
    colours = _answer_colours(events, question, answers)
    fills = [colours.get(answers.get(node, ""), GREY) if colours else COLOURS[0] for node in graph]
    _draw_agents(axes, graph, places, fills)
    axes.margins(0.18, 0.1)
    axes.set_axis_off()
    if colours:
        if GREY in fills:
            colours["other or none"] = GREY
        dots = [Line2D([], [], marker="o", linestyle="", color=c) for c in colours.values()]
        legend(sheet, dots, [f"{question}: {answer}" for answer in colours])
    return finish(sheet, title)


def _draw_ties(
    axes: Axes, run: RunGraph, ties: Sequence[tuple[str, str, int]], places: _Places
) -> None:
    """Draw a line for each tie. In a conversation, more replies make it wider."""
    most = max((weight for _, _, weight in ties), default=1)
    widths = [0.5 + 2.5 * weight / most if run.replies else 0.5 for _, _, weight in ties]
    segments = [[places[a], places[b]] for a, b, _ in ties]
    axes.add_collection(LineCollection(segments, colors=GREY, linewidths=widths, zorder=1))
    if run.ties.directed:
        _draw_arrowheads(axes, segments)


def _draw_agents(axes: Axes, graph: "nx.Graph[str]", places: _Places, fills: list[str]) -> None:
    """Draw a dot for each agent, with its name if there are few."""
    xs, ys = zip(*(places[node] for node in graph), strict=True)
    size = min(120, 4000 / len(graph))
    axes.scatter(xs, ys, s=size, c=fills, edgecolors="white", linewidths=0.5, zorder=2)
    if len(graph) <= _NAMED:
        for node, facts in graph.nodes(data=True):
            name, (x, y) = label(facts["name"], 22), places[node]
            axes.annotate(name, (x, y), (0, 8), textcoords="offset points", ha="center", size=8)


def _answer_colours(
    events: Sequence[ev.Event], question: str, answers: dict[str, str]
) -> dict[str, str]:
    """Return a colour for each option, or if there are too many, for the commonest answers."""
    # In the order of the tally, an option has the colour that its line has in the poll's plot.
    polls = (event for event in events if isinstance(event, ev.PollClosed))
    options = next((list(poll.tally) for poll in polls if poll.poll == question), [])
    if not 0 < len(options) <= len(COLOURS):
        options = sorted(said for said, _ in Counter(answers.values()).most_common(len(COLOURS)))
    return dict(zip(options, COLOURS, strict=False))


def _draw_arrowheads(axes: Axes, segments: Sequence[Sequence[ArrayLike]]) -> None:
    """Mark each tie, most of the way from the follower to the one who is followed."""
    starts, ends = np.array(segments).transpose(1, 2, 0)
    way = ends - starts
    heads: dict[str, Any] = {"headwidth": 5, "headlength": 7, "headaxislength": 6, "width": 0.003}
    tips, direction = starts + 0.8 * way, way / np.hypot(*way)
    axes.quiver(*tips, *direction, angles="xy", pivot="tip", scale=45, color=GREY, **heads)


def _as_networkx(run: RunGraph) -> "nx.Graph[str]":
    graph: nx.Graph[str] = nx.DiGraph() if run.is_directed else nx.Graph()
    graph.add_nodes_from(run.nodes.items())
    graph.add_edges_from(run.ties.listed(run.nodes))
    graph.add_weighted_edges_from((*pair, times) for pair, times in run.replies.items())
    return graph


def _keep_centre(graph: "nx.Graph[str]") -> None:
    """Cut a large network down to the agents nearest to the best tied one."""
    either_way = graph.to_undirected() if graph.is_directed() else graph
    hub = max(graph, key=lambda node: len(either_way[node]))
    near = islice(chain.from_iterable(nx.bfs_layers(either_way, [hub])), _MAX_NODES)
    # A subgraph would list its nodes in the order of a set, and so differ between processes.
    graph.remove_nodes_from(set(graph).difference(near))


def _answers(graph: "nx.Graph[str]") -> tuple[str, dict[str, str]]:
    """Return the first question whose answers are few enough to colour by, and each agent's.

    A score is taken only if there is no other question, and if each value gets a colour.
    """
    scored: list[tuple[str, dict[str, str]]] = []
    keys = (key for _, facts in graph.nodes(data=True) for key in facts)
    for key in dict.fromkeys(key for key in keys if key.startswith("answer.")):
        given = {n: str(said) for n in graph if (said := graph.nodes[n].get(key)) is not None}
        question, distinct = key.removeprefix("answer."), set(given.values())
        if not all(map(is_score, distinct)):
            if max(map(len, distinct)) <= 40 and len(distinct) <= 20:
                return question, given
        elif 0 < len(distinct) <= len(COLOURS):
            scored.append((question, given))
    return scored[0] if scored else ("", {})
