// The live list of runs.
import { get, query } from "../lib/api.js";
import { ago, number, spaced } from "../lib/format.js";
import { useKept, useLoaded } from "../lib/hooks.js";
import { html, useState } from "../lib/ui.js";
import { BROKEN_OFF, Empty, Failure, Loading, Select, Status, Table } from "../parts/basics.js";

const PAGE = 50;
const KINDS = [["", "Any kind"], "conversation", "panel", "society"];
const STATUSES = [["", "Any status"], "running", "waiting", "paused", "ended", ...BROKEN_OFF];
const COLUMNS = { Run: "", Status: "", Progress: "wide", Tokens: "wide count", Started: "count" };

async function newest({ status, ...others }, count, signal) {
  const filter = { ...others, [BROKEN_OFF.includes(status) ? "reason" : "status"]: status };
  const runs = [];
  let cursor;
  do {
    const limit = Math.min(count - runs.length, 500);
    const page = await get(`runs?${query({ ...filter, limit, cursor })}`, signal);
    runs.push(...page.runs);
    cursor = page.next;
  } while (cursor && runs.length < count);
  return { runs, more: Boolean(cursor) };
}

export function progress({ status, reason, stage, waiting_for: person }) {
  if (status === "waiting") return `waiting for ${person}`;
  if (status === "paused")
    return reason === "user" ? "paused on request" : `paused: ${spaced(reason)}`;
  return spaced(reason ?? stage ?? "starting");
}

const Row = ({ run }) => html`
  <tr>
    <td>
      <a class="name" href="#/runs/${run.run}"><bdi>${run.name}</bdi></a>
      <small>${run.kind} · <span class="code">${run.run}</span></small>
    </td>
    <td><${Status} run=${run} /></td>
    <td class="wide">${progress(run)}</td>
    <td class="wide count">${number(run.usage.tokens)}</td>
    <td class="count"><time datetime=${run.started_at} title=${new Date(run.started_at).toLocaleString()}>${ago(run.started_at)}</time></td>
  </tr>
`;

function Nothing({ filtered }) {
  if (filtered) return html`<${Empty} title="No run matches"><p>Try a wider filter.</p><//>`;
  return html`
    <${Empty} title="No runs yet">
      <p>Put a question to the council, watch a car being haggled over, or bring your own scenario.</p>
      <a class="button primary" href="#/new">Start the first run</a>
    <//>
  `;
}

export function Runs() {
  const [filter, setFilter] = useKept("filter", { search: "", kind: "", status: "" });
  const [count, setCount] = useState(PAGE);
  const load = (signal) => newest(filter, count, signal);
  const { data, error } = useLoaded(load, { inputs: [filter, count], every: 1500, delay: 80 });
  const set = (key) => (value) => setFilter({ ...filter, [key]: value });
  return html`
    <div class="heading">
      <h1>Runs</h1>
      <a class="button primary" href="#/new">Start a run</a>
    </div>
    <div class="row filters" role="search">
      <input
        type="search"
        aria-label="Search"
        placeholder="Search by name or id"
        value=${filter.search}
        onInput=${(event) => set("search")(event.target.value)}
      />
      <${Select} label="Kind" value=${filter.kind} options=${KINDS} onChange=${set("kind")} />
      <${Select} label="Status" value=${filter.status} options=${STATUSES} onChange=${set("status")} />
    </div>
    <${Failure} error=${error} />
    ${!data && !error && html`<${Loading} />`}
    ${data?.runs.length === 0 && html`<${Nothing} filtered=${Object.values(filter).some(Boolean)} />`}
    ${
      data?.runs.length > 0 &&
      html`<div class="card flush">
      <${Table} columns=${COLUMNS}>${data.runs.map((run) => html`<${Row} key=${run.run} run=${run} />`)}<//>
    </div>`
    }
    ${data?.more && html`<button class="more" onClick=${() => setCount(count + PAGE)}>Show older runs</button>`}
  `;
}
