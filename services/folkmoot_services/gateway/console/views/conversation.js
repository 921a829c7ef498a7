// A conversation: the transcript beside its protocol, its offers and its people.
import { tone } from "../lib/colours.js";
import { isTemplate, spaced } from "../lib/format.js";
import { html, useMemo, useState } from "../lib/ui.js";
import { Avatar, Card, Facts, Persona, Select } from "../parts/basics.js";
import { LineChart } from "../parts/chart.js";
import { Composer, awaiting } from "../parts/composer.js";
import { ProtocolGraph } from "../parts/protocol.js";
import { Transcript } from "../parts/transcript.js";

const OPEN = { start: "open", states: { open: { say: { to: "open" } } } };

function walk(events, start) {
  const walked = { state: String(start), path: new Map(), counts: new Map(), turns: [] };
  const bump = (counts, move) => counts.set(move, (counts.get(move) ?? 0) + 1);
  for (const event of events) {
    if (event.type !== "turn.spoken" && event.type !== "poll.closed") continue;
    const move = event.move ?? event.poll;
    walked.path.set(walked.state, bump(walked.path.get(walked.state) ?? new Map(), move));
    bump(walked.counts, move);
    walked.state = event.state ?? walked.state;
    if (event.move) walked.turns.push(event);
  }
  return walked;
}

/**
 * The run names the legal moves when it waits for the person. At other times these are the ones
 * whose `by` and `max` allow it; the run judges `when`, and says so if it refuses.
 */
function movesOf(agent, written, counts, awaited) {
  const open = ([name, { by, max, poll }]) => {
    const allowed = [by ?? []].flat().map(String);
    const mine = !allowed.length || allowed.includes(agent.id) || allowed.includes(agent.role);
    return mine && !poll && (counts.get(name) ?? 0) < (max ?? Infinity);
  };
  const plainly = ([name, { goal = "", fields = {} }]) => {
    const specs = Object.entries(fields).map(([key, spec]) => [
      key,
      spec.trim ? { type: spec } : spec,
    ]);
    return [name, { goal: isTemplate(goal) ? "" : goal, fields: Object.fromEntries(specs) }];
  };
  const moves = awaited
    ? Object.entries(awaited.moves)
    : Object.entries(written).filter(open).map(plainly);
  return Object.fromEntries(
    moves.map(([name, move]) => [name, { ...move, scripted: Boolean(written[name]?.text) }]),
  );
}

function Offers({ turns, who }) {
  const [picked, setPicked] = useState();
  const figures = turns.flatMap((turn, index) =>
    Object.entries({ ...turn.fields, ...turn.let })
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

const Outcome = ({ ended, state }) => html`
  <${Card} title="Outcome">
    <p>Ended: ${spaced(ended.reason)}${state && html`, in the state <strong>${spaced(state)}</strong>`}</p>
    ${Object.keys(ended.outcome).length > 0 && html`<${Facts} of=${ended.outcome} />`}
  <//>
`;

const toEnd = ({ target }) => target.closest(".card").scrollIntoView({ block: "end" });

const Person = ({ agent }) => html`
  <details class="person">
    <summary>
      <${Avatar} agent=${agent} /><bdi>${agent.name}</bdi>
      <small>${[agent.role, agent.driver !== "model" && agent.driver].filter(Boolean).join(", ")}</small>
    </summary>
    <${Persona} of=${agent.persona || "No persona is given."} />
  </details>
`;

export function Conversation({ info, scenario, events, agents, who, live, ended, onFork }) {
  const [reasons, setReasons] = useState(false);
  const [seat, setSeat] = useState();
  const protocol = scenario.protocol ?? OPEN;
  const { state, path, counts, turns } = useMemo(() => walk(events, protocol.start), [events]);

  const people = agents.filter(({ driver }) => driver === "human");
  const me = people.find(({ id }) => (seat ? id === seat : awaiting(events, id))) ?? people[0];
  const awaited = me && awaiting(events, me.id);
  const chosen = events.findLast(
    ({ type }) => type === "speaker.chosen" || type.startsWith("turn."),
  );
  const next = chosen?.type === "speaker.chosen" && who(chosen.agent).name;
  const tools = html`
    <div class="row">
      ${turns.length > 8 && html`<button class="quiet" onClick=${toEnd}>Go to the newest turn</button>`}
      <label class="choice">
        <input type="checkbox" checked=${reasons} onChange=${() => setReasons(!reasons)} />Show reasons
      </label>
    </div>
  `;
  const seats = people.map(({ id, name }) => [id, `Speak as ${name}`]);
  return html`
    <div class="columns">
      <div class="stack">
        <${Card} title="Transcript" tools=${tools}>
          <${Transcript} ...${{ events, who, live, reasons, onFork }} named=${Boolean(scenario.protocol)} />
          ${
            live &&
            info.status === "running" &&
            !awaited &&
            html`<p class="loading">${next ? `${next} is thinking…` : "Working…"}</p>`
          }
          ${(!live || info.status === "paused") && !path.size && html`<small>Nothing was said${live && " yet"}.</small>`}
          ${live && people.length > 1 && html`<${Select} label="Agent" value=${me.id} options=${seats} onChange=${setSeat} />`}
          ${
            live &&
            me &&
            html`<${Composer} key=${me.id} agent=${me} ...${{ info, events, awaited }}
            moves=${movesOf(me, protocol.states[state] ?? {}, counts, awaited)} />`
          }
        <//>
      </div>
      <div class="stack side">
        ${ended && html`<${Outcome} ended=${ended} state=${scenario.protocol && state} />`}
        <${Offers} turns=${turns} who=${who} />
        ${scenario.protocol && html`<${Card} title="Protocol"><${ProtocolGraph} ...${{ protocol, state, path }} /><//>`}
        <${Card} title="Agents"><div>${agents.map((agent) => html`<${Person} key=${agent.id} agent=${agent} />`)}</div><//>
      </div>
    </div>
  `;
}
