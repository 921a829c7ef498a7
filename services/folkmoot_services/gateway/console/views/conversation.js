// A conversation for its observer: the transcript beside its protocol, its offers and its people.
import { html, useMemo, useState } from "../lib/ui.js";
import { worldAfter } from "../lib/world.js";
import { Avatar, Card, Checkbox, Facts, Persona } from "../parts/basics.js";
import { Offers } from "../parts/offers.js";
import { PromptButton } from "../parts/prompt.js";
import { ProtocolGraph } from "../parts/protocol.js";
import { Arms, Outcome } from "../parts/results.js";
import { NewestButton, Transcript } from "../parts/transcript.js";

const OPEN = { start: "open", states: { open: { say: { to: "open" } } } };

function walk(events, start) {
  const walked = { state: String(start), path: new Map(), turns: [] };
  const bump = (counts, move) => counts.set(move, (counts.get(move) ?? 0) + 1);
  for (const event of events) {
    if (event.type !== "turn.spoken" && event.type !== "poll.closed") continue;
    const move = event.move ?? event.poll;
    walked.path.set(walked.state, bump(walked.path.get(walked.state) ?? new Map(), move));
    walked.state = event.state ?? walked.state;
    if (event.move) walked.turns.push(event);
  }
  return walked;
}

const Person = ({ agent }) => html`
  <details class="person">
    <summary>
      <${Avatar} agent=${agent} /><bdi>${agent.name}</bdi>
      <small>${[agent.role, agent.driver !== "model" && agent.driver].filter(Boolean).join(", ")}</small>
    </summary>
    <${Persona} of=${agent.persona || "No persona is given."} />
    ${Object.keys(agent.private).length > 0 && html`<${Facts} of=${agent.private} />`}
  </details>
`;

export function Conversation({ info, scenario, events, agents, who, live, ended, onFork }) {
  const [reasons, setReasons] = useState(false);
  const protocol = scenario.protocol ?? OPEN;
  const { state, path, turns } = useMemo(() => walk(events, protocol.start), [events]);

  const world = useMemo(() => worldAfter(events), [events]);
  const verdicts = events.filter(({ type, agent }) => type === "answer.given" && !agent);
  const chosen = events.findLast(
    ({ type }) => type === "speaker.chosen" || type.startsWith("turn."),
  );
  const next = chosen?.type === "speaker.chosen" && who(chosen.agent).name;
  const tools = html`
    <div class="row">
      <${NewestButton} turns=${turns} />
      <${Checkbox} checked=${reasons} onChange=${setReasons}>Show reasons<//>
    </div>
  `;
  const verdict = ({ run, seq, question }) =>
    html`<div class="row"><small>The judge on ${question}</small><${PromptButton} run=${run} event=${seq} /></div>`;
  return html`
    <div class="columns">
      <div class="stack">
        <${Card} title="Transcript" tools=${tools}>
          <${Transcript} ...${{ events, who, live, reasons, onFork }} named=${Boolean(scenario.protocol)} />
          ${live && info.status === "running" && html`<p class="loading">${next ? `${next} is thinking…` : "Working…"}</p>`}
          ${(!live || info.status === "paused") && !path.size && html`<small>Nothing was said${live && " yet"}.</small>`}
        <//>
      </div>
      <div class="stack side">
        ${ended && html`<${Outcome} ended=${ended} state=${scenario.protocol && state}>${verdicts.map(verdict)}<//>`}
        <${Arms} of=${ended?.outcome.by_arm} />
        ${Object.keys(world).length > 0 && html`<${Card} title="World"><${Facts} of=${world} /><//>`}
        <${Offers} turns=${turns} who=${who} />
        ${scenario.protocol && html`<${Card} title="Protocol"><${ProtocolGraph} ...${{ protocol, state, path }} /><//>`}
        <${Card} title="Agents"><div>${agents.map((agent) => html`<${Person} key=${agent.id} agent=${agent} />`)}</div><//>
      </div>
    </div>
  `;
}
