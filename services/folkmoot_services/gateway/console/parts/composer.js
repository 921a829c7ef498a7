// The box in which a person speaks or votes for a human agent.
import { post } from "../lib/api.js";
import { number, show, spaced } from "../lib/format.js";
import { useAction } from "../lib/hooks.js";
import { html, useEffect, useRef, useState } from "../lib/ui.js";
import { Failure } from "./basics.js";

const SETTLING = ["turn.spoken", "turn.missed", "answer.given", "answer.missed"];

/** Returns the `person.awaited` event that `agent` has yet to act on, if any. */
export function awaiting(events, agent) {
  const last = events.findLast(
    ({ type, agent: whose }) =>
      ["turn.spoken", "poll.closed", "run.ended"].includes(type) ||
      (whose === agent && (type === "person.awaited" || SETTLING.includes(type))),
  );
  return last?.type === "person.awaited" ? last : null;
}

function Field({ name, spec, single }) {
  const { type = "text", description } = spec;
  const [min, max] = [spec.min, spec.max].map((bound) => (Number.isFinite(bound) ? bound : null));
  const options = type === "boolean" ? ["true", "false"] : spec.options;
  const range = [
    min !== null && `from ${number(min)}`,
    max !== null && `${min === null ? "up to" : "to"} ${number(max)}`,
  ];
  const kind =
    type === "text" ? {} : { type: "number", min, max, step: type === "integer" ? 1 : "any" };
  return html`
    <label>
      <span>${single ? "Your answer" : spaced(name)} <small>${[description, ...range].filter(Boolean).join(" ")}</small></span>
      ${
        Array.isArray(options)
          ? html`<select name="field:${name}" required>
            <option value="">Choose…</option>
            ${options.map((option) => html`<option value=${option}>${option}</option>`)}
          </select>`
          : html`<input name="field:${name}" required autocomplete="off" ...${kind} />`
      }
    </label>
  `;
}

function filledIn(form) {
  const fields = [...form.elements]
    .filter(({ name }) => name.startsWith("field:"))
    .map((input) => [
      input.name.slice(6),
      input.type === "number" ? input.valueAsNumber : input.value,
    ]);
  return { text: form.elements.text?.value ?? "", fields: Object.fromEntries(fields) };
}

function sendOnEnter(event) {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  event.target.form.requestSubmit();
}

/** `moves` has each move's `fields`, and its `goal`, or for a poll its `ask`. */
export function Composer({ run, agent, moves, awaited, events }) {
  const form = useRef();
  const action = useAction();
  const [picked, setPicked] = useState();
  const [sentAfter, setSentAfter] = useState(null);
  const names = Object.keys(moves);
  const name = names.includes(picked) ? picked : names[0];
  const { goal, ask, scripted, fields = {} } = moves[name] ?? {};

  const decides = ({ type, agent: whose }) =>
    whose === agent.id && ["turn.spoken", "answer.given", "move.refused"].includes(type);
  const verdict = sentAfter !== null && events.slice(sentAfter).find(decides);
  const refused = verdict?.type === "move.refused";
  const pending = sentAfter !== null && !verdict;
  // The words stay in the box until the log has them, so that a refusal loses nothing.
  useEffect(() => {
    if (!verdict || refused) return;
    for (const input of form.current.querySelectorAll("textarea, [name^=field]")) input.value = "";
  }, [verdict?.seq]);

  const send = action.handler(async () => {
    if (pending || !name) return;
    const body = { agent: agent.id, move: ask ? null : name, ...filledIn(form.current) };
    setSentAfter((await post(`runs/${run}/say`, body)).seq);
  });
  const choice = (each) => html`
    <label class="choice">
      <input type="radio" name="move" checked=${each === name} onChange=${() => setPicked(each)} />
      ${spaced(each)}
    </label>
  `;
  const hint = !name
    ? "You have no move just now."
    : awaited
      ? "It is your turn."
      : "You may break in.";
  return html`
    <form
      class="composer stack ${awaited ? "awaited" : ""}"
      ref=${form}
      onSubmit=${send}
      aria-label="Speak as ${agent.name}"
    >
      <div class="row">
        <b>You are <bdi>${agent.name}</bdi></b>
        <small role="status">${pending ? "Sent. Waiting for the run to take it." : hint}</small>
        ${!ask && html`<div class="row choices" role="radiogroup" aria-label="Move">${names.map(choice)}</div>`}
      </div>
      ${Object.keys(agent.private).length > 0 && html`<small>Only you know: ${show(agent.private)}</small>`}
      ${ask && html`<p class="text">${ask}</p>`}
      ${
        Object.keys(fields).length > 0 &&
        html`<div class="row fields">
        ${Object.entries(fields).map(
          ([field, spec]) =>
            html`<${Field} key="${name}.${field}" name=${field} spec=${spec} single=${ask && field === "answer"} />`,
        )}
      </div>`
      }
      <div class="row words">
        ${
          !ask &&
          !scripted &&
          html`<textarea name="text" rows="2" dir="auto" required aria-label="Your words" placeholder=${goal || "Your words"} onKeyDown=${sendOnEnter}></textarea>`
        }
        <button class="primary" disabled=${!name} aria-busy=${action.busy || pending}>${ask ? "Answer" : "Say"}</button>
      </div>
      <${Failure} error=${action.error ?? (refused && { message: `Refused: ${verdict.reason}` })} />
    </form>
  `;
}
