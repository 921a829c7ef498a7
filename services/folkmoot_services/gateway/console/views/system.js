// The system behind the gateway: workers, queues, dead letters and spending.
import { linkTo } from "../lib/address.js";
import { post, request } from "../lib/api.js";
import { ago, number } from "../lib/format.js";
import { useAction, useLoaded } from "../lib/hooks.js";
import { html } from "../lib/ui.js";
import { Card, Failure, Figures, NotLoaded, Table, Warnings } from "../parts/basics.js";

function Workers({ workers }) {
  if (!workers.length)
    return html`<p>No service is running, so runs wait. Start them with <code>folkmoot up</code>.</p>`;
  const row = ({ id, services, embedded }) => html`
    <li key=${id}>
      <span class="row">${services.map((service) => html`<span class="tag">${service}</span>`)}</span>
      <small><span class="code">${id}</span>${embedded && " · inside a command"}</small>
    </li>
  `;
  return html`<ul class="list">${workers.map(row)}</ul>`;
}

const Queues = ({ queues }) => html`
  <${Table} columns=${{ Queue: "", Lag: "count", "In hand": "count" }}>
    ${queues.map(
      ({ queue, lag, pending, error }) => html`
        <tr key=${queue}>
          <td>${queue}<${Failure} error=${error && { message: error }} /></td>
          ${[lag, pending].map((count) => html`<td class="count ${count ? "" : "nil"}">${number(count)}</td>`)}
        </tr>
      `,
    )}
  <//>
`;

function DeadLetters({ letters, count, onChange }) {
  const action = useAction();
  const retry = (id) =>
    action.handler(async () => {
      const [{ run, error }] = (await post("dead-letters/retry", { ids: [id] })).results;
      onChange();
      if (error) throw new Error(error);
      if (run) location.hash = `#/runs/${run}`;
    });
  const clear = (id) =>
    action.handler(async () => {
      if (confirm("Delete this dead letter for good?"))
        await post("dead-letters/clear", { ids: [id] });
      onChange();
    });
  const row = ({ id, at, run, error }) => html`
    <li key=${id} class="row letter">
      <div>
        <p class="text">${error}</p>
        <small>${ago(at)}${run && html`${" · "}<a href="#/runs/${run}">${run}</a>`}</small>
      </div>
      <div class="row">
        <button onClick=${retry(id)}>Retry</button>
        <button onClick=${clear(id)}>Clear</button>
      </div>
    </li>
  `;
  return html`
    <${Card}
      title="Dead letters"
      tools=${count > letters.length && html`<small>the newest ${letters.length} of ${number(count)}</small>`}
    >
      <${Failure} error=${action.error} />
      ${count ? html`<ul class="list">${letters.map(row)}</ul>` : html`<small>None. A message that no service can handle would be listed here.</small>`}
    <//>
  `;
}

function Deployed() {
  const { data, error, reload } = useLoaded("scenarios", { every: 5000 });
  const action = useAction();
  const deployed = data?.scenarios.filter(({ version }) => version) ?? [];
  const remove = (name) =>
    action.handler(async () => {
      if (confirm(`Remove every version of ${name}? Its runs stay.`))
        await request(`scenarios/${name}`, { method: "DELETE" });
      reload();
    });
  const row = ({ name, version, kind, description }) => html`
    <li key=${name} class="row letter">
      <div><b>${name}@${version}</b> <span class="tag">${kind}</span><p><small dir="auto">${description}</small></p></div>
      <div class="row">
        <a class="button" href=${linkTo("new", name)}>Start</a>
        <button onClick=${remove(name)}>Remove</button>
      </div>
    </li>
  `;
  return html`
    <${Card} title="Deployed scenarios">
      <${Failure} error=${action.error ?? error} />
      ${deployed.length ? html`<ul class="list">${deployed.map(row)}</ul>` : data && html`<small>None. <code>folkmoot deploy FILE</code> stores one under a name.</small>`}
    <//>
  `;
}

function Members() {
  const { data, error } = useLoaded("members", { every: 2000 });
  const row = ({ name, description, tags }) => html`
    <li key=${name}>
      <span class="row"><b>${name}</b>${tags.map((tag) => html`<span class="tag">${tag}</span>`)}</span>
      <small dir="auto">${description}</small>
    </li>
  `;
  return html`
    <${Card} title="Registered members">
      <${Failure} error=${error} />
      ${data?.members.length ? html`<ul class="list">${data.members.map(row)}</ul>` : data && html`<small>None. A program that uses <code>@member</code> is listed here while it is connected.</small>`}
    <//>
  `;
}

export function System() {
  const { data, error, reload } = useLoaded("status", { every: 2000 });
  if (!data) return html`<${NotLoaded} error=${error} />`;
  const { runs, spend } = data;
  return html`
    <div class="heading">
      <div><h1>System</h1><small>namespace <span class="code">${data.namespace}</span> · <span class="code">${data.redis}</span></small></div>
    </div>
    <${Failure} error=${error} />
    ${data.workers.length > 0 && html`<${Warnings} of=${data.warnings} />`}
    <div class="pair">
      <${Card} title="Runs">
        <${Figures}
          of=${{ Running: runs.running, Waiting: runs.waiting, Paused: runs.paused, Ended: runs.ended }}
        />
      <//>
      <${Card} title="Spend" tools=${html`<small>of the stored runs</small>`}>
        <${Figures}
          of=${{ Calls: spend.calls, "Tokens in": spend.input_tokens, "Tokens out": spend.output_tokens, ...(spend.cost > 0 && { Cost: spend.cost }) }}
        />
        ${!spend.cost && spend.calls > 0 && html`<small>No cost is known. Give the model a price in folkmoot.toml.</small>`}
      <//>
      <${Deployed} />
      <${Members} />
      <${Card} title="Queues"><${Queues} queues=${data.queues} /><//>
      <div class="stack">
        <${Card} title="Workers"><${Workers} workers=${data.workers} /><//>
        <${DeadLetters} letters=${data.dead_letters} count=${data.dead} onChange=${reload} />
      </div>
    </div>
  `;
}
