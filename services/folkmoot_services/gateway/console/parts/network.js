// A network on a canvas, which stays quick with thousands of agents.
import { valueOf } from "../lib/colours.js";
import { clipped } from "../lib/format.js";
import { useSignal, useTheme } from "../lib/hooks.js";
import { html, useEffect, useMemo, useRef, useState } from "../lib/ui.js";
import "../vendor/d3.js";

const MARGIN = 44;
const MOST_NAMED = 40;
const MOST_TIES = 30_000;
const RETRY_MS = 2000;
const HEAD_LENGTH = 10;
const HEAD_SPREAD = 0.4; // radians on each side of the line

function useLayout(count, links) {
  const [places, setPlaces] = useState(null);
  const fitting = places?.length === 2 * count ? places : null;
  useEffect(() => {
    let worker, retry;
    const start = () => {
      worker = new Worker(new URL("../lib/layout-worker.js", import.meta.url));
      worker.onmessage = ({ data }) => setPlaces(data);
      // A worker fetches its scripts each time, which fails while the gateway is away.
      worker.onerror = (error) => {
        error.preventDefault();
        if (!worker) return;
        console.warn("The network could not be laid out, and is tried again.", error.message);
        worker.terminate();
        retry = setTimeout(start, RETRY_MS);
      };
      worker.postMessage({ count, links, from: fitting });
    };
    start();
    return () => {
      clearTimeout(retry);
      worker.terminate();
      worker = null;
    };
  }, [count, String(links)]);
  return fitting;
}

function useZoom(canvas) {
  const [view, setView] = useState({ k: 1, x: 0, y: 0 });
  const scaleBy = useRef();
  useEffect(() => {
    // A plain wheel or one finger scrolls the page, which the canvas must not trap.
    const meant = (event) =>
      event.type === "wheel"
        ? event.ctrlKey
        : event.touches
          ? event.touches.length > 1
          : !event.button;
    const zoom = d3.zoom().scaleExtent([1, 40]).filter(meant);
    const area = d3
      .select(canvas.current)
      .call(zoom.on("zoom", ({ transform }) => setView(transform)));
    scaleBy.current = (factor) =>
      factor ? zoom.scaleBy(area, factor) : zoom.transform(area, d3.zoomIdentity);
  }, []);
  return [view, (factor) => scaleBy.current?.(factor)];
}

/** Returns each agent's place on the canvas, with the whole network fitted in before the zoom. */
function project(places, width, height, { k, x, y }) {
  const [xs, ys] = [width, height].map((size, axis) => {
    const along = places.filter((_, index) => index % 2 === axis);
    const [low, high] = [Math.min, Math.max].map((pick) => along.reduce((a, b) => pick(a, b)));
    const margin = places.length > 2 * MOST_NAMED ? MARGIN / 3 : MARGIN;
    return along.map(
      (at) => margin + (high > low ? (at - low) / (high - low) : 0.5) * (size - 2 * margin),
    );
  });
  return Array.from(xs, (at, index) => [at * k + x, ys[index] * k + y]);
}

/** Draws an arrow's head on the line from `[x0, y0]`, with its tip `gap` short of `[x1, y1]`. */
function drawHead(pen, [x0, y0], [x1, y1], gap) {
  const angle = Math.atan2(y1 - y0, x1 - x0);
  const back = ([x, y], length, turn = 0) => [x - length * Math.cos(angle + turn), y - length * Math.sin(angle + turn)];
  const tip = back([x1, y1], gap);
  const length = Math.min(HEAD_LENGTH, gap + 1);
  pen.beginPath();
  pen.moveTo(...tip);
  pen.lineTo(...back(tip, length, HEAD_SPREAD));
  pen.lineTo(...back(tip, length, -HEAD_SPREAD));
  pen.fill();
}

/** Draws all ties faintly, and then over them the new ones and those of the selected agent. */
function drawTies(pen, points, radius, { ties, directed, selected }) {
  const layer = (some, colour, width, alpha = 1) => {
    Object.assign(pen, { strokeStyle: valueOf(colour), fillStyle: valueOf(colour), lineWidth: width, globalAlpha: alpha });
    // One stroke each: a single path of thousands of crossing lines is far slower to fill.
    for (const { ends } of some) {
      const [from, to] = ends.map((index) => points[index]);
      pen.beginPath();
      pen.moveTo(...from);
      pen.lineTo(...to);
      pen.stroke();
      if (directed) drawHead(pen, from, to, radius + 1);
    }
  };
  const dense = ties.length > 100;
  layer(ties, "--edge", dense ? 0.6 : 1, dense ? 0.45 : 0.8);
  layer(ties.filter(({ fresh }) => fresh), "--warn", dense ? 0.6 : 1.5);
  layer(ties.filter(({ ends }) => ends.includes(selected)), "--ink", 1.5);
}

function draw(pen, points, { agents, ties, directed, marks, selected, zoom }) {
  const { clientWidth: width, clientHeight: height } = pen.canvas;
  const radius = Math.min(
    13,
    Math.max(1.5, Math.sqrt((width * height * zoom) / points.length) / 4.5),
  );
  drawTies(pen, points, radius, { ties, directed, selected });

  const colours = new Map([...new Set(marks.map(({ colour }) => colour))].map((tone) => [tone, valueOf(tone)]));
  const hollow = valueOf("--card");
  const inSight = ([x, y]) =>
    x > -radius && x < width + radius && y > -radius && y < height + radius;
  const shown = agents.filter(({ index }) => inSight(points[index]));
  const circle = (index, size) => {
    pen.beginPath();
    pen.arc(...points[index], size, 0, 2 * Math.PI);
  };
  for (const { index } of shown) {
    pen.fillStyle = colours.get(marks[index].colour);
    circle(index, radius);
    pen.fill();
    if (!marks[index].carried) continue;
    pen.fillStyle = hollow;
    circle(index, radius * 0.6);
    pen.fill();
  }
  if (points[selected]) {
    pen.lineWidth = 2;
    circle(selected, radius + 3.5);
    pen.stroke();
  }
  const ink = {
    fillStyle: valueOf("--ink"),
    strokeStyle: valueOf("--card"),
    lineWidth: 4,
    lineJoin: "round",
  };
  Object.assign(pen, ink, { font: `12px ${valueOf("--sans")}`, textAlign: "center" });
  for (const { index, name } of shown) {
    if (shown.length > Math.min(MOST_NAMED, width / 25) && index !== selected) continue;
    const label = [clipped(name, 18), points[index][0], points[index][1] + radius + 16];
    pen.strokeText(...label);
    pen.fillText(...label);
  }
}

/** Agents keep the places that `layout`, the newest ties, gives them, whichever `ties` are shown. */
export function Network({ agents, layout, ties, directed, marks, selected, onSelect, describe }) {
  const canvas = useRef();
  const points = useRef([]);
  const [width, setWidth] = useState();
  const theme = useTheme();
  const links = useMemo(() => layout.slice(0, MOST_TIES).map(({ ends }) => ends), [layout]);
  const places = useLayout(agents.length, links);
  const [view, scaleBy] = useZoom(canvas);
  useSignal("resize", () => setWidth(innerWidth));
  useEffect(() => {
    if (!places) return;
    const { clientWidth, clientHeight } = canvas.current;
    canvas.current.width = clientWidth * devicePixelRatio;
    canvas.current.height = clientHeight * devicePixelRatio;
    const pen = canvas.current.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    points.current = project(places, clientWidth, clientHeight, view);
    draw(pen, points.current, {
      agents,
      ties: ties.slice(0, MOST_TIES),
      directed,
      marks,
      selected,
      zoom: view.k,
    });
  }, [places, view, ties, marks, selected, theme, width]);

  const nearest = ({ offsetX, offsetY }) => {
    let [found, reach] = [null, 28];
    points.current.forEach(([x, y], index) => {
      const distance = Math.hypot(x - offsetX, y - offsetY);
      if (distance < reach) [found, reach] = [agents[index], distance];
    });
    return found;
  };
  const hover = (event) => {
    const agent = nearest(event);
    canvas.current.title = agent ? describe(agent) : "";
    canvas.current.style.cursor = agent ? "pointer" : "grab";
  };
  const label = `The network of ${agents.length} agents and ${ties.length} ${directed ? "directed " : ""}ties. The list of agents has the same answers.`;
  return html`
    <div class="network">
      <canvas
        ref=${canvas}
        role="img"
        aria-label=${label}
        aria-busy=${!places}
        onClick=${(event) => onSelect(nearest(event)?.id)}
        onMouseMove=${hover}
      ></canvas>
      <div class="zoom">
        <button aria-label="Zoom in" onClick=${() => scaleBy(1.6)}>+</button>
        <button aria-label="Zoom out" onClick=${() => scaleBy(1 / 1.6)}>−</button>
        <button onClick=${() => scaleBy(null)}>Fit</button>
      </div>
      ${ties.length > MOST_TIES && html`<small>Only the first ${MOST_TIES} ties are drawn.</small>`}
    </div>
  `;
}
