// One member of a society: its persona, its past, and an interview.
import { post, query } from "../lib/api.js";
import { show } from "../lib/format.js";
import { useAction, useLoaded } from "../lib/hooks.js";
import { html, useEffect, useRef, useState } from "../lib/ui.js";
import { Failure, Loading, Persona, useSome } from "./basics.js";

const when = (round) => (round ? `Round ${round}` : "From the start");

function Interview({ run, agent }) {
  const [exchanges, setExchanges] = useState([]);
  const input = useRef();
  const action = useAction();
  const ask = action.handler(async () => {
    const question = input.current.value;
    const { text } = await post(`runs/${run}/ask`, { agent: agent.id, text: question });
    setExchanges([...exchanges, { question, text }]);
    if (input.current) input.current.value = "";
  });
  const exchange = ({ question, text }) =>
    html`<li><small dir="auto">${question}</small><p class="speech" dir="auto">${text}</p></li>`;
  return html`
    <ol class="list interview" aria-live="polite">${exchanges.map(exchange)}</ol>
    <form class="row words" onSubmit=${ask}>
      <input
        ref=${input}
        required
        aria-label="Your question"
        placeholder="Ask a question"
        autocomplete="off"
      />
      <button class="primary" aria-busy=${action.busy}>${action.busy ? "Asking…" : "Ask"}</button>
    </form>
    <${Failure} error=${action.error} />
  `;
}

function Past({ title, items, open = false }) {
  const [some, more] = useSome(items.toReversed(), 5);
  if (!items.length) return null;
  return html`
    <details class="past" open=${open}>
      <summary>${title} <small>${items.length}</small></summary>
      <ul class="list">${some.map(([head, body]) => html`<li><small>${head}</small><p class="text" dir="auto">${body}</p></li>`)}</ul>
      ${more}
    </details>
  `;
}

/** The past is shown up to `round`. An interview always meets the agent as it now stands. */
export function AgentCard({ run, agent, answer, events, round, who, onClose }) {
  const stored = events.findLast(({ type }) => type === "phase.closed")?.seq;
  const path = `runs/${run}/memories?${query({ agent: agent.id })}`;
  const { data, error } = useLoaded(path, { inputs: [stored] });
  const card = useRef();
  useEffect(() => card.current.focus(), []);

  const soFar = (each) => (each.round ?? 0) <= round;
  const past = data?.memories.filter(soFar) ?? [];
  const reflected = ({ action }) => action === "reflected";
  const reflections = past.filter(reflected).map((each) => [when(each.round), each.content]);
  const memories = past
    .filter((each) => !reflected(each))
    .map(({ round: at, source, action, content }) => [
      [when(at), at && `${who(source).name} ${action}`].filter(Boolean).join(" · "),
      content,
    ]);
  const talks = events
    .filter(
      (event) => event.type === "talk.ended" && event.agents.includes(agent.id) && soFar(event),
    )
    .map(({ round: at, child, agents, notes = {} }) => {
      const partner = who(agents.find((id) => id !== agent.id)).name;
      return [html`${when(at)} · <a href="#/runs/${child}">with ${partner}</a>`, notes[agent.id]];
    });
  return html`
    <section
      class="card agent"
      ref=${card}
      tabindex="-1"
      aria-label=${agent.name}
      onKeyDown=${({ key }) => key === "Escape" && onClose()}
    >
      <div class="heading">
        <h2><bdi>${agent.name}</bdi></h2>
        <button class="quiet" onClick=${onClose}>All agents</button>
      </div>
      ${answer}
      <${Persona} of=${agent.persona || "No persona is given."} />
      ${Object.keys(agent.private).length > 0 && html`<small>Private: ${show(agent.private)}</small>`}
      ${agent.driver === "model" && html`<${Interview} run=${run} agent=${agent} />`}
      <${Failure} error=${error} />
      ${!data && !error && html`<${Loading} />`}
      ${data && !past.length && !talks.length && html`<small>No memories by this round.</small>`}
      <${Past} title="Reflections" items=${reflections} open />
      <${Past} title="Memories" items=${memories} open=${!reflections.length} />
      <${Past} title="Talks" items=${talks} open=${!past.length} />
    </section>
  `;
}
