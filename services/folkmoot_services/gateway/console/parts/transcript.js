// What was said, and on demand why: the choice of each speaker, and the refused moves.
import { toned } from "../lib/colours.js";
import { termsOf } from "../lib/events.js";
import { show, spaced } from "../lib/format.js";
import { html, useLayoutEffect, useRef } from "../lib/ui.js";
import { Avatar, Facts, Tally, useSome } from "./basics.js";
import { PromptButton } from "./prompt.js";
import { ToolCall, toolCallsIn } from "./tools.js";

const CHOSEN_BY = {
  rule: "by the rules",
  address: "having been addressed",
  oracle: "says the oracle",
  fallback: "as a fallback",
};

/** Returns the words for an event that is no turn, if it is to be shown. */
function aside(event, who, reasons) {
  const name = event.agent ? who(event.agent).name : "The judge";
  switch (event.type) {
    case "speaker.chosen":
      if (event.by !== "fallback" && !(reasons && event.by !== "rule")) return null;
      return `${name} is next, ${CHOSEN_BY[event.by]}. ${event.reason ?? ""}`;
    case "move.refused":
      return reasons && `${name} was refused: ${event.reason}`;
    case "talk.recapped":
      return reasons && `Recap: ${event.recap ?? "none could be made."}`;
    case "talk.closed":
      return `The oracle closed the talk. ${event.reason}`;
    case "turn.missed":
      return `${name} let the deadline pass.`;
    case "answer.given":
      return event.ask && `${event.ask}\nYou answered: ${show(event.answer)}`;
    case "world.changed":
      return reasons && `The world changed. ${show(event.values)}`;
    case "answer.missed":
      return `${name} gave no answer to ${event.question}. ${reasons ? event.reason : ""}`;
    case "news.arrived":
      return `${event.source || "From outside"}: ${event.text}`;
    case "run.forked":
      return html`Forked here from <a href="#/runs/${event.source}">${event.source}</a>.`;
  }
}

/** Says who heard a secret move, which would otherwise look like a public one. */
function Audience({ of: { heard_by: ids }, who, seated }) {
  if (!ids) return null;
  // An agent's view does not say who else heard it.
  const names = ids.map((id) => who(id).name).join(", ") || "nobody";
  return html`<small class="audience">${seated ? "in private" : `heard by ${names}`}</small>`;
}

function Turn({ turn, agent, who, named, reasons, seated, onFork }) {
  const terms = termsOf(turn);
  return html`
    <li class="turn" style=${toned(agent.index)}>
      <${Avatar} agent=${agent} />
      <div>
        <header>
          <bdi class="speaker">${agent.name}</bdi>
          ${named && !(seated && turn.move === "say") && html`<span class="tag">${spaced(turn.move)}</span>`}
          <${Audience} of=${turn} who=${who} seated=${seated} />
          ${reasons && named && turn.forced && html`<small>the only legal move</small>`}
          ${turn.edited && html`<small title="Part of the model's reply was trimmed">edited</small>`}
          ${turn.clarified && html`<small title="A value comes from a second asking">clarified</small>`}
          ${turn.scripted && html`<small title="From the agent's answers, not from a model">scripted</small>`}
          ${!seated && agent.driver === "model" && html`<${PromptButton} run=${turn.run} event=${turn.seq} />`}
          ${onFork && html`<button class="quiet tool" aria-label="Fork from here" title="Fork from here" onClick=${() => onFork(turn.seq)}>Fork</button>`}
        </header>
        <p class="speech" dir="auto">${turn.text}</p>
        ${
          terms.length > 0 &&
          html`<p class="terms">${terms.map(([key, value]) => html`<span>${spaced(key)} <b>${show(value)}</b></span>`)}</p>`
        }
        ${reasons && turn.chain && html`<${Facts} of=${turn.chain} />`}
      </div>
    </li>
  `;
}

function Votes({ poll, who, events }) {
  const past = events.slice(0, poll.seq);
  const opened = past.findLastIndex(({ type }) => type === "poll.opened");
  const vote = ({ run, seq, agent, answer }) => html`
    <div class="row" key=${seq}>
      <span dir="auto">${who(agent).name}: ${show(answer)}</span>
      ${who(agent).driver === "model" && html`<${PromptButton} run=${run} event=${seq} />`}
    </div>
  `;
  const votes = past.slice(opened).filter(({ type }) => type === "answer.given").map(vote);
  return Object.keys(poll.tally).length ? html`<details><summary>Who voted how</summary>${votes}</details>` : votes;
}

const Poll = ({ poll, who, events, seated }) => html`
  <li class="ballot">
    <h3>Poll: ${spaced(poll.poll)} <${Audience} of=${poll} who=${who} seated=${seated} /></h3>
    ${Object.keys(poll.tally).length > 0 && html`<${Tally} of=${poll.tally} />`}
    ${!seated && html`<${Votes} ...${{ poll, who, events }} />`}
    ${poll.missing.length > 0 && html`<small>Missing: ${show(poll.missing.map((id) => who(id).name))}</small>`}
  </li>
`;

/** Keeps the newest turn in sight, for a reader who was at the end of a live talk. */
function useFollowing(list, live, count) {
  const height = useRef(0);
  useLayoutEffect(() => {
    const { bottom, height: now } = list.current.getBoundingClientRect();
    const grown = now - height.current;
    const wasInSight = height.current > 0 && bottom - grown > 0 && bottom - grown < innerHeight;
    const below = list.current.parentElement.getBoundingClientRect().bottom - innerHeight;
    if (live && wasInSight && below > 0) scrollBy(0, below + 16);
    height.current = now;
  }, [count]);
}

const toEnd = ({ target }) => target.closest(".card").scrollIntoView({ block: "end" });

export const NewestButton = ({ turns }) =>
  turns.length > 8 && html`<button class="quiet" onClick=${toEnd}>Go to the newest turn</button>`;

/** If `seated`, the events are one agent's view of the log. */
export function Transcript({ events, who, live, reasons, awaited, ...forTurns }) {
  const told = (event) =>
    ["turn.spoken", "poll.closed", "tool.called"].includes(event.type) || aside(event, who, reasons);
  const [shown, earlier] = useSome(events.filter(told), 300, { fromEnd: true });
  const list = useRef();
  useFollowing(list, live, events.length);
  const calls = toolCallsIn(events);
  const item = (event) => {
    if (event.type === "tool.called") {
      const open = forTurns.seated ? awaited?.call === event.key : live;
      return html`<${ToolCall} key=${event.seq} call=${calls.get(event.seq)} who=${who} live=${open} />`;
    }
    if (event.type === "poll.closed")
      return html`<${Poll} key=${event.seq} poll=${event} ...${{ who, events }} seated=${forTurns.seated} />`;
    if (event.type === "turn.spoken")
      return html`<${Turn} key=${event.seq} turn=${event} agent=${who(event.agent)} who=${who} reasons=${reasons} ...${forTurns} />`;
    return html`<li key=${event.seq} class="aside" dir="auto" data-type=${event.type}>${aside(event, who, reasons)}</li>`;
  };
  return html`
    ${earlier}
    <ol class="transcript" ref=${list} aria-live="polite" aria-relevant="additions">${shown.map(item)}</ol>
  `;
}
