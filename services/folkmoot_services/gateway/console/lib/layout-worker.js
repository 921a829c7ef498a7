// Lays a network out with d3-force, off the page's thread, and posts positions as they settle.
importScripts("../vendor/d3.js");

const TICKS = 180;
const POST_MS = 120;

onmessage = ({ data: { count, links, from } }) => {
  // Rings and small worlds tie neighbours in the list, so a circle starts them untangled.
  const onCircle = (index) =>
    [Math.cos, Math.sin].map((wave) => 25 * Math.sqrt(count) * wave((2 * Math.PI * index) / count));
  const start = (index) => {
    const [x, y] = from
      ? from.slice(2 * index, 2 * index + 2)
      : links.length
        ? onCircle(index)
        : [];
    return { x, y };
  };
  const nodes = Array.from({ length: count }, (_, index) => start(index));
  const simulation = d3
    .forceSimulation(nodes)
    .stop()
    .alpha(from ? 0.15 : 1)
    .alphaDecay(1 - 0.001 ** (1 / TICKS))
    .force("ties", d3.forceLink(links.map(([source, target]) => ({ source, target }))).distance(30))
    .force(
      "apart",
      d3
        .forceManyBody()
        .strength(count < 50 ? -150 : -40)
        .theta(count > 500 ? 1.4 : 0.9),
    )
    .force("x", d3.forceX().strength(0.03))
    .force("y", d3.forceY().strength(0.06));
  const post = () => postMessage(Float32Array.from(nodes.flatMap(({ x, y }) => [x, y])));
  for (let due = 0; simulation.alpha() > 0.005; simulation.tick()) {
    if (count < 300 || performance.now() < due) continue;
    post();
    due = performance.now() + POST_MS;
  }
  post();
};
