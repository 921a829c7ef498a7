// The cards that show one round of a society: its world, what was heard, and its talks.
import { clipped, counted, show, spaced } from "../lib/format.js";
import { otherEventsIn } from "../lib/rounds.js";
import { html, useMemo } from "../lib/ui.js";
import { worldByRound } from "../lib/world.js";
import { BROKEN_OFF, Card, Facts, useSome } from "./basics.js";
import { LineChart } from "./chart.js";
import { Arms } from "./results.js";

const MOST_CHARTS = 6;

export function World({ events, round }) {
  const worlds = useMemo(() => worldByRound(events), [events]);
  const names = Object.keys(worlds.at(-1));
  if (!names.length) return null;
  const numeric = (value) => (typeof value === "number" ? value : null);
  const lines = names
    .map((label) => ({ label, colour: "--accent", points: worlds.map((world, x) => ({ x, y: numeric(world[label]) })) }))
    .filter(({ points }) => new Set(points.map(({ y }) => y).filter((y) => y !== null)).size > 1);
  const chart = (line) => html`<h3>${spaced(line.label)}</h3><${LineChart} series=${[line]} across="Round" fromZero lone />`;
  return html`
    <${Card} title="World" tools=${html`<small>${round ? `after round ${round}` : "at the start"}</small>`}>
      <${Facts} of=${worlds[round]} />
      ${lines.slice(0, MOST_CHARTS).map(chart)}
    <//>
  `;
}

/** Shows each phase's latest results by arm, as of `round`. */
export function ArmsByRound({ events, round }) {
  const closed = events.filter((event) => event.type === "phase.closed" && event.by_arm && event.round <= round);
  return [...new Map(closed.map((event) => [event.phase, event])).values()].map(
    (event) => html`<${Arms} key=${event.phase} title="${spaced(event.phase)} by arm, round ${event.round}" of=${event.by_arm} />`,
  );
}

export function Heard({ events, news, round }) {
  const broadcasts = events.filter((event) => event.type === "phase.started" && event.round === round && event.text);
  const heard = [...broadcasts, ...news.filter((each) => each.round === round)].sort((a, b) => a.seq - b.seq);
  const item = ({ seq, phase, source, text, unheard }) => html`
    <li key=${seq}>
      <small>${phase ?? `news${source ? ` from ${source}` : ""}`}${unheard && ", which nobody has heard yet"}</small>
      <p class="text" dir="auto">${text}</p>
    </li>
  `;
  return (
    heard.length > 0 &&
    html`<${Card} title="Heard in round ${round}"><ul class="list heard" tabindex="0">${heard.map(item)}</ul><//>`
  );
}

function Talk({ talk: { phase, child, agents, remarks = [], outcome = {}, reason, detail }, who, open }) {
  const names = agents.map((id) => who(id).name);
  const remark = ({ agent, text, secret, heard_by: heardBy }) => html`
    <p class="text" dir="auto">${agent && html`<b><bdi>${who(agent).name}</bdi>: </b>`}${text}${(secret || heardBy) && html`<small> (in private)</small>`}</p>
  `;
  return html`
    <details class="talk" open=${open}>
      <summary>${clipped(names.join(", "), 120)} <small>${spaced(phase)} · ${counted(remarks.length, "remark")}</small></summary>
      ${remarks.map(remark)}
      ${BROKEN_OFF.includes(reason) && html`<p class="notice bad">${detail || reason}</p>`}
      <${Facts} of=${outcome} />
      <a href="#/runs/${child}">Open this talk, with its prompts</a>
    </details>
  `;
}

export function Talks({ events, round, who }) {
  const talks = events.filter((event) => event.type === "talk.ended" && event.round === round);
  const [some, more] = useSome(talks, 8);
  return (
    talks.length > 0 &&
    html`<${Card} title="Talks in round ${round}">
      <div>${some.map((talk) => html`<${Talk} key=${talk.seq} talk=${talk} who=${who} open=${talks.length === 1} />`)}</div>
      ${more}
    <//>`
  );
}

/** The general rendering of a phase's events: who acted, and the other keys as they are. */
export function Happened({ events, round, who }) {
  const found = otherEventsIn(events, round);
  const [some, more] = useSome(found, 20);
  const item = ({ run, seq, at, type, round, phase, agent, ...details }) => html`
    <li key=${seq}>
      <small>${phase}: ${agent && html`<bdi>${who(agent).name}</bdi> `}(${type})</small>
      <p class="text" dir="auto">${clipped(show(details), 500)}</p>
    </li>
  `;
  return (
    found.length > 0 &&
    html`<${Card} title="Happened in round ${round}"><ul class="list heard" tabindex="0">${some.map(item)}</ul>${more}<//>`
  );
}
