// One run: its heading, its controls, and the view for its kind.
import { clipped, counted, number } from "../lib/format.js";
import { useKept, useLoaded } from "../lib/hooks.js";
import { useLog } from "../lib/log.js";
import { html, useEffect, useMemo, useRef, useState } from "../lib/ui.js";
import { Empty, Failure, Loading, Status, Warnings } from "../parts/basics.js";
import { ForkDialog, Steering } from "../parts/steering.js";
import { Conversation } from "./conversation.js";
import { Panel } from "./panel.js";
import { progress } from "./runs.js";
import { Society } from "./society.js";

const KINDS = { conversation: Conversation, panel: Panel, society: Society };

function useAgents(run, setup) {
  const { data, error } = useLoaded(setup && `runs/${run}/agents`, { inputs: [setup] });
  return useMemo(() => {
    const agents = data?.agents.map((agent, index) => ({ ...agent, index }));
    const byId = new Map(agents?.map((agent) => [agent.id, agent]));
    // A fork can drop an agent whose earlier turns are still in the log.
    const who = (id) => byId.get(id) ?? { id, name: id, index: 0 };
    return { agents, who, error };
  }, [data, error]);
}

function Heading({ info, source, onChange }) {
  const { calls, tokens, cost } = info.usage;
  const facts = [
    info.kind,
    progress(info),
    `seed ${info.seed}`,
    counted(calls, "call"),
    counted(tokens, "token"),
  ];
  return html`
    <div class="heading">
      <div>
        <div class="row"><h1><bdi>${info.name}</bdi></h1><${Status} run=${info} /></div>
        <small>
          <span class="code">${info.run}</span> · ${facts.join(" · ")}${cost > 0 && ` · cost ${number(cost)}`}
          ${info.parent && html`${" · part of "}<a href="#/runs/${info.parent}">${info.parent}</a>`}
          ${source && html`${" · fork of "}<a href="#/runs/${source}">${source}</a>`}
        </small>
      </div>
      <${Steering} info=${info} onChange=${onChange} />
    </div>
  `;
}

/** Says why a run that has been quiet for a while cannot go on. It is made anew with each event. */
function Obstacles() {
  const { data } = useLoaded("status", { delay: 4000, every: 5000 });
  return html`<${Warnings} of=${data?.warnings} />`;
}

function Followed({ info, reload }) {
  const { events, lost } = useLog(info.run);
  const [fork, setFork] = useState(null);
  const [queued, setQueued] = useKept(`queued/${info.trace_id}`, []);
  const setup = events.findLast(({ type }) => type === "run.started" || type === "run.forked");
  const { agents, who, error } = useAgents(info.run, setup);
  const due = useRef();
  useEffect(() => {
    if (events.length <= info.seq) return;
    due.current ??= setTimeout(() => {
      due.current = null;
      reload();
    }, 200);
  }, [events]);

  const ended = events.at(-1)?.type === "run.ended" ? events.at(-1) : null;
  const live = !ended && info.status !== "ended";
  const shared = { info, events, agents, who, live, ended, scenario: setup?.scenario };
  const told = info.status === "paused" || info.reason === "failed";
  const detail = told && info.detail?.replace(/with --max-\w+/, "when you resume");
  // A paused run logs nothing, so only this page can show what waits for it.
  const held = info.status === "paused" ? queued.filter(({ at }) => at === info.seq) : [];
  const steered = (verb, body) => {
    if (verb === "inject") setQueued([...held, { at: info.seq, text: clipped(body.text, 80) }]);
    reload();
  };
  const onFork = (at, suggested) => setFork({ at, suggested });
  return html`
    <div class="controls ${live ? "live" : ""}">
      <${Heading} info=${info} source=${setup?.source} onChange=${steered} />
      <div class="notices">
        ${lost && html`<p class="notice" role="status">The connection is lost. Reconnecting…</p>`}
        ${detail && html`<p class="notice ${info.reason === "user" ? "" : "bad"}" role="status">${detail}</p>`}
        ${held.map(({ text }) => html`<p class="notice" role="status">To be heard when the run resumes: ${text}</p>`)}
        ${info.status === "running" && html`<${Obstacles} key=${events.length} />`}
      </div>
    </div>
    <${Failure} error=${error} />
    ${agents?.length > 0 && html`<${KINDS[info.kind]} ...${shared} onFork=${!info.parent && onFork} />`}
    ${!agents && !error && html`<${Loading} />`}
    ${fork && html`<${ForkDialog} run=${info.run} ...${fork} onClose=${() => setFork(null)} />`}
  `;
}

export function Run({ run }) {
  const { data: info, error, reload } = useLoaded(`runs/${run}`, { every: 3000 });
  if (error?.status === 404) {
    return html`
      <${Empty} title="There is no such run">
        <p>It may have been deleted, or have expired.</p>
        <a class="button" href="#/runs">See the runs</a>
      <//>
    `;
  }
  if (!info) return error ? html`<${Failure} error=${error} />` : html`<${Loading} />`;
  return html`<${Followed} key=${info.trace_id} info=${info} reload=${reload} />`;
}
