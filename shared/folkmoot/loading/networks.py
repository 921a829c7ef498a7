"""Network files: node-link JSON, GraphML, GEXF, GML, Pajek, and tables of ties."""

from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from folkmoot.domain.base import Json
from folkmoot.domain.society.network import MAX_TIES
from folkmoot.errors import InputError
from folkmoot.loading.document import parse_document
from folkmoot.loading.readings import Reading
from folkmoot.loading.text import at_line, read_file, unfenced
from folkmoot.loading.tie_tables import Graph, parse_tie_table

_ENDS = (("source", "target"), ("from", "to"))


def read_network(
    path: Path, encoding: str | None = None, *, directed: bool = False
) -> tuple[Json, Reading]:
    """Return `nodes` (ids as text) and `edges` (pairs), which have no weight.

    For a `directed` network, a tie that the file says has no direction is listed both ways.
    """
    text, encoding = read_file(path, encoding)
    graph = _parse(unfenced(text), str(path), path.suffix.lower(), directed)
    nodes = dict.fromkeys(_id(node, f"{path}: a node") for node in graph.nodes)
    ties: dict[tuple[str, str], None] = {}
    for number, edge in enumerate(graph.edges, 1):
        one, other = _ends(edge, f"{path}: edge {number}")
        nodes[one] = nodes[other] = None
        if one != other and (directed or (other, one) not in ties):
            ties[one, other] = None
            if directed and graph.directed is False:
                ties[other, one] = None
        if len(ties) > MAX_TIES:
            raise InputError(f"{path} is over the limit of {MAX_TIES:,} ties. Use fewer.")
    if not nodes:
        raise InputError(f"{path} holds no nodes. Write a pair of agent ids on each line.")
    counts = {"nodes": len(nodes), "ties": len(ties)}
    layout = graph.layout
    if graph.directed and not directed:
        layout += ", without its directions (`directed: true` keeps them)"
    reading = Reading(path=str(path), layout=layout, encoding=encoding, counts=counts)
    return {"nodes": list(nodes), "edges": [list(tie) for tie in ties]}, reading


def _parse(text: str, source: str, suffix: str, directed: bool) -> Graph:
    if text.lstrip().startswith("<"):
        return _xml(text, source)
    if suffix in (".json", ".yaml", ".yml") or text.lstrip().startswith(("{", "[")):
        return _node_link(parse_document(text, source), source)
    if suffix in (".gml", ".net", ".adjlist"):
        return _by_networkx(text, source, suffix, directed)
    if suffix in (".dot", ".gv", ".mtx"):
        raise InputError(f"{source}: save the network as node-link JSON, GraphML or an edge list.")
    return parse_tie_table(text, source)


def _id(value: object, where: str) -> str:
    """Return an id with its spaces collapsed, as an agent's is."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, str | int) or not str(value).strip():
        raise InputError(f"{where} needs an agent's id, as text or a whole number.")
    return " ".join(str(value).split())


def _ends(edge: object, where: str) -> list[str]:
    if isinstance(edge, dict):
        edge = next(([edge[a], edge[b]] for a, b in _ENDS if a in edge and b in edge), None)
    if not isinstance(edge, list | tuple) or len(edge) < 2:
        raise InputError(f"{where} needs a `source` and a `target`.")
    return [_id(end, where) for end in edge[:2]]


def _by_networkx(text: str, source: str, suffix: str, directed: bool) -> Graph:
    import networkx as nx

    graph: Any
    try:
        if suffix == ".gml":
            layout, graph = "GML", nx.parse_gml(text, label="id")
            if any(label != "" for _, label in graph.nodes(data="label", default="")):
                graph = nx.parse_gml(text, label="label")
        elif suffix == ".net":
            layout, graph = "Pajek", nx.parse_pajek(text.strip())
        else:
            delimiter = next((mark for mark in "\t;," if mark in text), None)
            lines = [line.strip("\t;, ") for line in text.split("\n") if line.strip("\t;, ")]
            graph = nx.DiGraph() if directed else nx.Graph()
            nx.parse_adjlist(lines, delimiter=delimiter, create_using=graph)
            layout = "an adjacency list"
    # These parsers let out whatever error a malformed line happens to cause.
    except Exception as error:
        raise InputError(
            f"{source} is not a valid {suffix} file: {error}. Save it again."
        ) from None
    return Graph(layout, list(graph), list(graph.edges), graph.is_directed())


def _node_link(document: Any, source: str) -> Graph:
    data = _node_link_data(document, source)
    listed, links = data.get("nodes", []), data.get("edges") or data.get("links") or []
    if not isinstance(listed, list) or not isinstance(links, list):
        raise InputError(f"{source}: `nodes`, and `edges` or `links`, must be lists.")
    nodes = []
    for index, node in enumerate(listed):
        name = node.get("id", node.get("name", index)) if isinstance(node, dict) else node
        nodes.append(_id(name, f"{source}: node {index + 1}"))
    edges = [_ends(link, f"{source}: edge {index + 1}") for index, link in enumerate(links)]
    directed = data["directed"] if isinstance(data.get("directed"), bool) else None
    return Graph("node-link data", nodes, _between_nodes(edges, nodes, source), directed)


def _node_link_data(document: Any, source: str) -> Json:
    """Find the mapping that has the edges, at the top or under `graph`. A list is edges alone."""
    if isinstance(document, list):
        return {"edges": document}
    if isinstance(document, dict):
        for data in (document, document.get("graph")):
            if isinstance(data, dict) and data.keys() & {"links", "edges"}:
                return data
    raise InputError(f"{source} is not node-link data, with `nodes` and `edges` or `links`.")


def _between_nodes(edges: list[list[str]], nodes: list[str], source: str) -> list[list[str]]:
    """Return the edges with a listed node at each end, if the file lists any."""
    ends = {end for edge in edges for end in edge}
    unknown = ends.difference(nodes)
    if not nodes or not unknown:
        return edges
    # Older networkx and d3 name the ends by their position among the nodes.
    positions = {str(index): node for index, node in enumerate(nodes)}
    if positions.keys().isdisjoint(nodes) and ends <= positions.keys():
        return [[positions[end] for end in edge] for edge in edges]
    raise InputError(
        f"{source}: an edge names {min(unknown)[:80]!r}, which is not among the nodes. "
        "Add the node, or correct the edge."
    )


def _xml(text: str, source: str) -> Graph:
    """Read GraphML or GEXF. networkx would reorder the ties, and so change a seeded run."""
    if (entity := text.find("<!ENTITY")) >= 0:
        where = at_line(source, text.count("\n", 0, entity) + 1)
        raise InputError(f"{where}: XML entities are not allowed. Remove the DOCTYPE.")
    try:
        root = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise InputError(f"{source} is not valid GraphML: {error}. Export it again.") from None
    if root.find(".//{*}hyperedge") is not None:
        raise InputError(f"{source}: a tie joins two agents. Write each hyperedge as edges.")
    names = _node_names(root)
    graph = next(root.iterfind(".//{*}graph"), root)
    usual = graph.get("edgedefault") or graph.get("defaultedgetype") or "undirected"
    edges, reversed_edges = [], []
    for edge in root.iterfind(".//{*}edge"):
        edges.append([names.get(end, end) for end in (edge.get("source"), edge.get("target"))])
        if (edge.get("directed") or edge.get("type") or usual) not in ("true", "directed"):
            reversed_edges.append(edges[-1][::-1])
    layout = "GEXF" if root.tag.endswith("gexf") else "GraphML"
    # Each edge says for itself whether it has a direction. One without is listed both ways.
    has_directions = len(reversed_edges) < len(edges)
    return Graph(layout, list(names.values()), edges + reversed_edges, has_directions)


def _node_names(root: ElementTree.Element) -> dict[str | None, str | None]:
    """Name each node by its id, unless igraph numbered them n0, n1... and kept the names apart."""
    nodes = root.findall(".//{*}node")
    ids = [node.get("id") for node in nodes]
    key = root.find(".//{*}key[@for='node'][@attr.name='name']")
    if key is not None and ids == [f"n{number}" for number in range(len(nodes))]:
        values = ({data.get("key"): data.text for data in node} for node in nodes)
        names = [(value.get(key.get("id")) or "").strip() for value in values]
        if len(set(names) - {""}) == len(nodes):
            return dict(zip(ids, names, strict=True))
    return dict(zip(ids, ids, strict=True))
