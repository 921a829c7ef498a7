// The protocol as a graph, with the current state and the path that led there.
import { clipped, spaced } from "../lib/format.js";
import { html, useLayoutEffect, useMemo, useRef } from "../lib/ui.js";
import { Graph, layout } from "../vendor/dagre.js";

const LINE = 15;
const label = (name) => clipped(spaced(name), 26);
const widthOf = (names, letter) => Math.max(0, ...names.map((name) => label(name).length * letter));

/** Moves that stay in a state are listed inside it; those between two states share an arrow. */
function laidOut(protocol) {
  const graph = new Graph().setGraph({ ranksep: 28, nodesep: 24, marginx: 6, marginy: 6 });
  // Ids are positions, because dagre keeps nodes in plain objects and a state may be `constructor`.
  const ids = new Map(Object.keys(protocol.states).map((state, index) => [state, `s${index}`]));
  for (const [state, moves] of Object.entries(protocol.states)) {
    const leading = Map.groupBy(Object.keys(moves ?? {}), (move) => String(moves[move].to));
    const loops = leading.get(state) ?? [];
    const width = Math.max(widthOf([state], 7.6) + 28, widthOf(loops, 6.4) + 60);
    const height = 30 + loops.length * LINE + (loops.length ? 4 : 0);
    graph.setNode(ids.get(state), { state, loops, width, height, final: !leading.size });
    leading.delete(state);
    for (const [to, names] of leading) {
      const size = { width: widthOf(names, 6.4) + 18, height: names.length * LINE };
      graph.setEdge(ids.get(state), ids.get(to), { state, names, labelpos: "c", ...size });
    }
  }
  layout(graph);
  const nodes = graph.nodes().map((id) => graph.node(id));
  return { ...graph.graph(), nodes, edges: graph.edges().map((edge) => graph.edge(edge)) };
}

function curve([first, ...rest]) {
  const bends = rest.slice(0, -1).map(({ x, y }, index) => {
    const next = rest[index + 1];
    const share = index === rest.length - 2 ? 1 : 0.5;
    return `Q${x},${y} ${x + (next.x - x) * share},${y + (next.y - y) * share}`;
  });
  return `M${first.x},${first.y} ${bends.join(" ")}`;
}

function MoveNames({ names, made, x, top, prefix = "" }) {
  return names.map((name, index) => {
    const times = made?.get(name) ?? 0;
    const text = `${prefix}${label(name)}${times > 1 ? ` ×${times}` : ""}`;
    return html`<text class=${times ? "move taken" : "move"} x=${x} y=${top + (index + 0.5) * LINE}>${text}</text>`;
  });
}

/** `path` maps each state that was left to how often each of its moves was made. */
export function ProtocolGraph({ protocol, state, path }) {
  const { nodes, edges, width, height } = useMemo(() => laidOut(protocol), [protocol]);
  const frame = useRef();
  useLayoutEffect(() => {
    const { scrollHeight, clientHeight } = frame.current;
    const current = nodes.find((node) => node.state === state);
    frame.current.scrollTop = ((current?.y ?? 0) / height) * scrollHeight - clientHeight / 2;
  }, [state]);

  const arrow = ({ state: from, names, points, x, y }) => {
    const made = path.get(from);
    const kind = names.some((name) => made?.has(name)) ? "taken" : "open";
    return html`
      <path class="arrow ${kind}" d=${curve(points)} marker-end="url(#head-${kind})" />
      <${MoveNames} names=${names} made=${made} x=${x} top=${y - (names.length * LINE) / 2} />
    `;
  };
  const box = (node) => {
    const top = node.y - node.height / 2;
    const kind = node.state === state ? "current" : path.has(node.state) ? "visited" : "";
    return html`
      <g class="state ${kind}">
        <rect
          x=${node.x - node.width / 2}
          y=${top}
          width=${node.width}
          height=${node.height}
          rx=${node.final ? 15 : 6}
        />
        <text class="name" x=${node.x} y=${top + 15}>${label(node.state)}</text>
        <${MoveNames}
          names=${node.loops}
          made=${path.get(node.state)}
          x=${node.x}
          top=${top + 26}
          prefix="↻ "
        />
      </g>
    `;
  };
  const head = (kind) => html`
    <marker
      id="head-${kind}"
      class=${kind}
      markerUnits="userSpaceOnUse"
      markerWidth="8"
      markerHeight="8"
      refX="7"
      refY="4"
      orient="auto"
    >
      <path d="M0,0 8,4 0,8z" />
    </marker>
  `;
  return html`
    <div
      class="protocol"
      ref=${frame}
      tabindex="0"
      role="img"
      aria-label="The protocol, now in the state ${state}"
    >
      <svg viewBox="0 0 ${width} ${height}" width=${width} style=${{ minWidth: `${width * 0.75}px` }}>
        <defs>${["open", "taken"].map(head)}</defs>
        ${edges.map(arrow)}${nodes.map(box)}
      </svg>
    </div>
  `;
}
