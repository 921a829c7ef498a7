// A line chart, drawn by Chart.js.
import { valueOf } from "../lib/colours.js";
import { show } from "../lib/format.js";
import { useTheme } from "../lib/hooks.js";
import { html, useEffect, useRef } from "../lib/ui.js";
import "../vendor/chart.js";

function configuration(series, across, fromZero, lone) {
  const [color, rule] = ["--muted", "--rule"].map(valueOf);
  const whole = series.every(({ points }) => points.every(({ y }) => Number.isInteger(y)));
  const axis = { border: { display: false }, grid: { color: rule, drawTicks: false } };
  const ticks = { color, padding: 8, maxTicksLimit: 7 };
  const datasets = series.map(({ label, colour, points }) => ({
    label,
    data: points,
    borderColor: valueOf(colour),
    backgroundColor: valueOf(colour),
    borderWidth: 2,
    pointRadius: points.length > 40 ? 0 : 3.5,
    clip: false,
  }));
  const legend = { color, usePointStyle: true, boxWidth: 7, boxHeight: 7 };
  const options = {
    animation: false,
    maintainAspectRatio: false,
    layout: { padding: { right: 6, top: 6 } },
    interaction: { mode: "nearest", axis: "x", intersect: false },
    plugins: { legend: { display: !lone, position: "bottom", labels: legend } },
    scales: {
      x: {
        ...axis,
        type: "linear",
        bounds: "data",
        grid: { display: false },
        ticks: { ...ticks, precision: 0 },
        title: { display: true, text: across, color, padding: 0 },
      },
      y: { ...axis, beginAtZero: fromZero, ticks: { ...ticks, precision: whole ? 0 : undefined } },
    },
  };
  return { type: "line", data: { datasets }, options };
}

/**
 * Each of `series` has a `label`, the variable of its `colour`, and `points` with `x` and `y`.
 * A `lone` line has a heading of its own, and needs no legend.
 */
export function LineChart({ series, across, fromZero = false, lone = false }) {
  const canvas = useRef();
  const theme = useTheme();
  useEffect(() => {
    Chart.defaults.font.family = valueOf("--sans");
    const chart = new Chart(canvas.current, configuration(series, across, fromZero, lone));
    return () => chart.destroy();
  }, [JSON.stringify(series), theme]);
  const told = series.map(({ label, points }) => `${label}: ${show(points.map(({ y }) => y))}`);
  return html`
    <div class="chart ${lone ? "lone" : ""}"><canvas ref=${canvas} role="img" aria-label=${told.join("; ")}></canvas></div>
  `;
}
