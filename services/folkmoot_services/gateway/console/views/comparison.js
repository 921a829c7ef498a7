// Two runs side by side, such as a fork and its source.
import { address } from "../lib/address.js";
import { useAgents } from "../lib/agents.js";
import { presentValues } from "../lib/changes.js";
import { setupOf, termsOf } from "../lib/events.js";
import { counted, show, spaced } from "../lib/format.js";
import { useLoaded } from "../lib/hooks.js";
import { useLog } from "../lib/log.js";
import { html, useState } from "../lib/ui.js";
import { Card, Checkbox, Empty, NotLoaded, Status, useSome } from "../parts/basics.js";
import { keptBy } from "../parts/fork.js";
import { observerLink } from "../parts/seats.js";

function useSide(run) {
  const { data: info, error } = useLoaded(`runs/${run}`, { every: 3000 });
  const { events } = useLog(run);
  const { agents, who } = useAgents(run, setupOf(events));
  return { info, error, events, who, ready: Boolean(info && agents) };
}

function settingsOf({ info, events }) {
  // The world that is compared is the one that the scenario starts with.
  const values = presentValues([{ ...setupOf(events), type: "run.started" }]);
  return [["seed", String(info.seed)], ...values.map(({ label, value }) => [label, show(value)])];
}

function outcomeOf({ events }) {
  const { type, reason, state, outcome } = events.at(-1);
  if (type !== "run.ended") return [["ended", "not yet"]];
  // The answers and the series are compared one by one, further down.
  const { answers, questions = {}, by_arm: arms, series, ...values } = outcome;
  const figures = Object.entries(questions).map(([id, { share, mean }]) => [id, share ?? mean]);
  const rows = [["ended", spaced(reason)], ...(state ? [["state", spaced(state)]] : [])];
  return [...rows, ...[...Object.entries(values), ...figures].map(([name, value]) => [spaced(name), show(value)])];
}

/** Returns what happened as rows, whose labels name the same moment in any run. */
function courseOf({ info, events, who }) {
  let turn = 0;
  return events.flatMap((event) => {
    const { type, round, phase, agent } = event;
    if (type === "turn.spoken") {
      const terms = termsOf(event).length ? `\n${show(Object.fromEntries(termsOf(event)))}` : "";
      return [[`turn ${++turn}`, `${who(agent).name} (${spaced(event.move)}): ${event.text}${terms}`]];
    }
    if (type === "poll.closed" && info.kind === "conversation")
      return [[`${spaced(event.poll)} ${round}`, show(Object.keys(event.tally).length ? event.tally : event.answers)]];
    if (type === "answer.given" && info.kind === "panel" && agent)
      return [[`${spaced(event.question)}: ${who(agent).name}`, show(event.answer)]];
    if (type === "world.changed" && round) return [[`round ${round}: world after ${spaced(phase)}`, show(event.values)]];
    if (type === "phase.closed" && Object.keys(event.results).length)
      return [[`round ${round}: ${spaced(phase)}`, show(event.results)]];
    return [];
  });
}

function Rows({ title, sides, read }) {
  const [showsAlike, setShowsAlike] = useState(false);
  const [left, right] = sides.map((side) => new Map(read(side)));
  const labels = [...new Set([...left.keys(), ...right.keys()])];
  const differing = labels.filter((label) => left.get(label) !== right.get(label));
  const alike = labels.length - differing.length;
  const [some, more] = useSome(showsAlike ? labels : differing, 100);
  const row = (label) => html`
    <li key=${label} class=${left.get(label) === right.get(label) ? "alike" : ""}>
      <small>${label}</small>
      ${[left, right].map((side) => html`<p class="text" dir="auto">${side.get(label) ?? "–"}</p>`)}
    </li>
  `;
  const toggle = html`<${Checkbox} checked=${showsAlike} onChange=${setShowsAlike}>Show ${counted(alike, "row")} alike in both<//>`;
  return html`
    <${Card} title=${title} tools=${alike > 0 && toggle}>
      ${!differing.length && html`<small>Nothing here differs.</small>`}
      ${some.length > 0 && html`<ul class="beside">${some.map(row)}</ul>`}
      ${more}
    <//>
  `;
}

function Title({ info, events }) {
  const { run, name, kind, source, forked_at: at, changes, condition } = info;
  return html`
    <div>
      <div class="row"><h2><bdi>${name}</bdi></h2><${Status} run=${info} /></div>
      <small><a class="code" href=${observerLink(run)}>${run}</a> ${condition}</small>
      ${source && html`<p><small>A fork of ${source}, which keeps ${keptBy(kind, events, at)}. <b dir="auto">${changes.join("; ")}</b></small></p>`}
    </div>
  `;
}

function SideBySide({ run, other }) {
  const sides = [useSide(run), useSide(other)];
  const error = sides.map((side) => side.error).find(Boolean);
  if (!sides.every(({ ready }) => ready)) return html`<${NotLoaded} error=${error} />`;
  return html`
    <div class="heading"><h1>Two runs compared</h1></div>
    <div class="card titles">${sides.map((side) => html`<${Title} ...${side} />`)}</div>
    <${Rows} title="Values" sides=${sides} read=${settingsOf} />
    <${Rows} title="Outcome" sides=${sides} read=${outcomeOf} />
    <${Rows} title="What happened" sides=${sides} read=${courseOf} />
  `;
}

export function Comparison({ run }) {
  const other = address().params.with;
  if (other && other !== run) return html`<${SideBySide} ...${{ run, other }} />`;
  return html`
    <${Empty} title="A comparison needs two runs">
      <p>This address names only one. Tick two in the list, and press Compare.</p>
      <a class="button" href="#/runs">See the runs</a>
    <//>
  `;
}
