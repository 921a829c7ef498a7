// Small pieces that every view uses.
import { bands } from "../lib/classes.js";
import { toned } from "../lib/colours.js";
import { allNumbers, inOrder, initials, number, show, spaced } from "../lib/format.js";
import { html, useState } from "../lib/ui.js";

export const Loading = () => html`<p class="loading" role="status">Loading…</p>`;

export const Failure = ({ error, children }) =>
  error && html`<div class="notice bad" role="alert"><p>${error.message}</p>${children}</div>`;

/** Stands in for what has not been loaded: the reason why not, if there is one. */
export const NotLoaded = ({ error }) => (error ? html`<${Failure} error=${error} />` : html`<${Loading} />`);

export const Empty = ({ title, children }) =>
  html`<div class="empty"><h2>${title}</h2>${children}</div>`;

export const Card = ({ title, tools, children }) => html`
  <section class="card" aria-label=${title}>
    <header><h2>${title}</h2>${tools}</header>
    ${children}
  </section>
`;

export const Avatar = ({ agent }) =>
  html`<span class="avatar" style=${toned(agent.index)} aria-hidden="true">${initials(agent.name)}</span>`;

/** The reasons for an end that are shown as a status of their own. */
export const BROKEN_OFF = ["failed", "cancelled"];

export const statusOf = ({ status, reason }) =>
  status === "ended" && BROKEN_OFF.includes(reason) ? reason : status;

export function Status({ run }) {
  const [name, { reason }] = [statusOf(run), run];
  return html`<span class="status ${name}" title=${reason && spaced(reason)}>${name}</span>`;
}

export const Facts = ({ of }) => html`
  <dl class="facts">
    ${Object.entries(of).map(
      ([key, value]) => html`<div><dt>${spaced(key)}</dt><dd dir="auto">${show(value)}</dd></div>`,
    )}
  </dl>
`;

export const Figures = ({ of }) => html`
  <dl class="figures">
    ${Object.entries(of).map(([key, value]) => html`<div><dt>${key}</dt><dd>${show(value)}</dd></div>`)}
  </dl>
`;

export const Persona = ({ of }) =>
  typeof of === "string" ? html`<p class="text" dir="auto">${of}</p>` : html`<${Facts} of=${of} />`;

const MOST_ZEROS = 12;
const MOST_POINTS = 21;

/** Returns a tally's `[label, votes]` in order. Too many points of a `score` are summed in bands. */
function barsOf(tally, score) {
  const options = inOrder(Object.keys(tally));
  const shown = options.length > MOST_ZEROS ? options.filter((option) => tally[option] > 0) : options;
  if (!score || shown.length <= MOST_POINTS) return shown.map((option) => [option, tally[option]]);
  const { classes, classOf } = bands(score);
  const votes = new Map(classes.map(({ label }) => [label, 0]));
  for (const point of shown) {
    const { label } = classOf(point);
    votes.set(label, votes.get(label) + tally[point]);
  }
  return [...votes];
}

/** `score` is the lowest and the highest answer, if the question asks for one. */
export function Tally({ of, score }) {
  const total = Object.values(of).reduce((sum, votes) => sum + votes, 0);
  const options = Object.keys(of);
  const scale = allNumbers(options);
  const bar = ([label, votes]) => html`
    <li style=${toned(scale ? 0 : options.indexOf(label))}>
      <span>${label}</span><b>${number(votes)}</b>
      <i style=${{ "--share": `${(100 * votes) / (total || 1)}%` }}></i>
    </li>
  `;
  return html`<ul class="tally">${barsOf(of, score).map(bar)}</ul>`;
}

/** `options` is a list of values, or of pairs of a value and its label. */
export const Select = ({ label, value, options, onChange }) => html`
  <select aria-label=${label} value=${value} onChange=${(event) => onChange(event.target.value)}>
    ${options
      .map((option) => [option].flat())
      .map(([each, text]) => html`<option value=${each}>${text ?? each}</option>`)}
  </select>
`;

export const Checkbox = ({ checked, onChange, children }) => html`
  <label class="choice"><input type="checkbox" checked=${checked} onChange=${() => onChange(!checked)} />${children}</label>
`;

export const Table = ({ columns, children }) => html`
  <table>
    <thead>
      <tr>${Object.entries(columns).map(([name, kind]) => html`<th class=${kind}>${name}</th>`)}</tr>
    </thead>
    <tbody>${children}</tbody>
  </table>
`;

/** A table of figures, whose first column names its rows. It scrolls where it does not fit. */
export const Grid = ({ title, headings, rows }) => html`
  <div class="grid">
    <table>
      ${title && html`<caption>${title}</caption>`}
      <thead><tr>${headings.map((heading) => html`<th>${heading}</th>`)}</tr></thead>
      <tbody>${rows.map((row) => html`<tr>${row.map((cell) => html`<td>${cell}</td>`)}</tr>`)}</tbody>
    </table>
  </div>
`;

/** Returns a page's worth of a long list, and the button that shows more. */
export function useSome(items, step, { fromEnd = false } = {}) {
  const [most, setMost] = useState(step);
  const hidden = items.length - most;
  const more = html`
    <button class="more" type="button" onClick=${() => setMost(most + step)}>
      Show ${fromEnd ? "earlier" : "more"} (${number(hidden)})
    </button>
  `;
  return [fromEnd ? items.slice(-most) : items.slice(0, most), hidden > 0 && more];
}

export const Warnings = ({ of }) =>
  (of ?? []).map((warning) => html`<p class="notice bad" role="status">${warning}</p>`);
