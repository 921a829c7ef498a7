// The numbers that came with a conversation's moves, turn by turn.
import { tone } from "../lib/colours.js";
import { termsOf } from "../lib/events.js";
import { spaced } from "../lib/format.js";
import { html, useState } from "../lib/ui.js";
import { Card, Select } from "./basics.js";
import { LineChart } from "./chart.js";

export function Offers({ turns, who }) {
  const [picked, setPicked] = useState();
  const figures = turns.flatMap((turn, index) =>
    termsOf(turn)
      .filter(([, value]) => typeof value === "number")
      .map(([field, y]) => ({ field, agent: turn.agent, x: index + 1, y })),
  );
  const byField = Map.groupBy(figures, ({ field }) => field);
  if (!byField.size) return null;
  const field = picked ?? figures[0].field;
  const series = [...Map.groupBy(byField.get(field), ({ agent }) => agent)].map(([id, points]) => ({
    label: who(id).name,
    colour: tone(who(id).index),
    points: points.map(({ x, y }) => ({ x, y })),
  }));
  const fields = [...byField.keys()].map((name) => [name, spaced(name)]);
  return html`
    <${Card}
      title="Offers"
      tools=${html`<${Select} label="Field" value=${field} options=${fields} onChange=${setPicked} />`}
    >
      <${LineChart} series=${series} across="Turn" />
    <//>
  `;
}
