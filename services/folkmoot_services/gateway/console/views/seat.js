// A run from one agent's seat. The gateway sends this page only what that agent may know.
import { indexed, isPerson } from "../lib/agents.js";
import { endOf, setupOf } from "../lib/events.js";
import { spaced } from "../lib/format.js";
import { useHold } from "../lib/hold.js";
import { useLoaded } from "../lib/hooks.js";
import { useKept } from "../lib/kept.js";
import { useLog } from "../lib/log.js";
import { html, useMemo } from "../lib/ui.js";
import { Card, Checkbox, Facts, Loading, Persona } from "../parts/basics.js";
import { Composer } from "../parts/composer.js";
import { Frame } from "../parts/frame.js";
import { Offers } from "../parts/offers.js";
import { observerLink } from "../parts/seats.js";
import { NewestButton, Transcript } from "../parts/transcript.js";

const ENDING_ANY_WAIT = ["turn.spoken", "poll.closed", "run.ended"];
const OF_OWN_WAIT = ["person.awaited", "turn.missed", "answer.given", "answer.missed"];

/** Returns the `person.awaited` event that the agent has yet to act on. An approval comes first. */
function awaiting(events, info) {
  const approval = events.findLast(({ type, call }) => call || type === "tool.decided");
  // Only the status tells an approver that a call has run out of time.
  if (approval?.call && (info.waiting_for || info.seq < approval.seq)) return approval;
  const last = events.findLast(
    ({ type, call }) => !call && (ENDING_ANY_WAIT.includes(type) || OF_OWN_WAIT.includes(type)),
  );
  return last?.type === "person.awaited" ? last : null;
}

/** Gives each answer the question as it was put, and a scale's answer its words. */
function withQuestions(events) {
  let put;
  return events.map((event) => {
    if (event.type === "person.awaited" && !event.call) [put] = Object.values(event.moves);
    if (event.type !== "answer.given") return event;
    const { type, options } = put?.fields.answer ?? {};
    const answer = type === "scale" ? options[event.answer - 1] : event.answer;
    return { ...event, answer, ask: put?.ask ?? spaced(event.question) };
  });
}

/** Counts the people in a run, which only the operator may know. */
function usePeople(info, scoped) {
  const { data } = useLoaded(!scoped && info.kind === "conversation" && `runs/${info.run}/agents`);
  return data?.agents.filter(isPerson).length;
}

const You = ({ me, setting, others }) => html`
  <${Card} title="You">
    <h3><bdi>${me.name}</bdi> <small>${me.role}</small></h3>
    ${setting && html`<p dir="auto">${setting}</p>`}
    ${me.persona && html`<${Persona} of=${me.persona} />`}
    ${Object.keys(me.private).length > 0 && html`<div><small>Only you know</small><${Facts} of=${me.private} /></div>`}
    ${others.length > 0 && html`<small>With you: ${others.map(({ name }) => name).join(", ")}</small>`}
  <//>
`;

export function Seat({ info, reload, as, scoped }) {
  const { events, lost } = useLog(info.run, as);
  const setup = setupOf(events);
  const { agents, who } = useMemo(() => indexed(setup && (setup.scenario.agents ?? [])), [setup]);
  const told = useMemo(() => withQuestions(events), [events]);
  const people = usePeople(info, scoped);
  const hold = useHold(info);
  const [waitsForMe, setWaitsForMe] = useKept("hold", true);

  const me = agents?.find(({ driver }) => driver);
  const ended = endOf(events);
  const live = !ended && info.status !== "ended";
  const awaited = live && awaiting(events, info);
  // The status and the log arrive apart, and the moves of one moment do not fit another.
  const unasked = (live || (!scoped && info.status === "ended")) && info.moves;
  const moves = awaited?.moves || unasked || {};
  // A pause stops everybody, so only a person who plays alone gets one.
  const mayHold = live && people === 1 && me && isPerson(me);
  const needsHold = mayHold && waitsForMe && (!awaited || awaited.deadline);
  const turns = events.filter(({ type }) => type === "turn.spoken");
  const tools = html`
    <div class="row">
      <${NewestButton} turns=${turns} />
      ${mayHold && html`<${Checkbox} checked=${waitsForMe} onChange=${setWaitsForMe}>Wait while I type<//>`}
    </div>
  `;
  return html`
    <${Frame} ...${{ info, events, lost, live, scoped, reload }} seat=${as || "all"} others=${people !== 1} onSteer=${hold.forget} />
    ${!agents && html`<${Loading} />`}
    ${
      agents &&
      html`<div class="columns">
        <${Card} title=${info.kind === "panel" ? "Questions" : "Transcript"} tools=${tools}>
          <${Transcript} events=${told} who=${who} live=${live} awaited=${awaited} named seated />
          ${live && !awaited && info.status !== "paused" && html`<p class="loading">Waiting for the others…</p>`}
          ${me && isPerson(me) && html`<${Composer} agent=${me} ...${{ info, events, moves, awaited, live, hold }} onType=${needsHold ? hold.typed : null} />`}
        <//>
        <div class="stack side">
          ${
            ended &&
            html`<${Card} title="Outcome">
              <p>Ended: ${spaced(ended.reason)}</p>
              ${Object.keys(ended.outcome).length > 0 && html`<${Facts} of=${ended.outcome} />`}
              ${!scoped && html`<a href=${observerLink(info.run)}>See the outcome, and all that was kept from you</a>`}
            <//>`
          }
          ${me && html`<${You} me=${me} setting=${setup.scenario.setting} others=${agents.filter((agent) => agent !== me)} />`}
          <${Offers} turns=${turns} who=${who} />
        </div>
      </div>`
    }
  `;
}
