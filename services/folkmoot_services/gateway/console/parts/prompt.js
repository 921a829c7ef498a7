// The prompts and raw replies behind a turn or an answer.
import { query } from "../lib/address.js";
import { show } from "../lib/format.js";
import { useLoaded } from "../lib/hooks.js";
import { html, useState } from "../lib/ui.js";
import { Failure, NotLoaded } from "./basics.js";
import { Dialog } from "./dialog.js";

const Part = ({ name, text }) =>
  html`<div><small>${name}</small><pre class="code" dir="auto">${text}</pre></div>`;

const withCalls = (text, calls) =>
  [text, ...(calls ?? []).map(({ function: called }) => `${called.name}(${called.arguments})`)].filter(Boolean).join("\n");

const Call = ({ call, title }) => html`
  <section class="call">
    <h3>${title}</h3>
    ${!call.messages && html`<p class="notice">This release cannot work the prompt out again.</p>`}
    ${call.messages && call.reworded && html`<p class="notice">This release words the prompt otherwise than it was sent.</p>`}
    ${call.left_out.length > 0 && html`<p class="notice">Cut to fit the prompt: ${show(call.left_out)}.</p>`}
    ${call.messages?.map(({ role, content, tool_calls: calls }) => html`<${Part} name=${role} text=${withCalls(content, calls)} />`)}
    <div class="reply"><${Part} name=${call.shared ? "raw reply, shared with an identical request" : "raw reply"} text=${withCalls(call.reply, call.tool_calls)} /></div>
    ${call.letters && html`<${Part} name="probabilities" text=${show(call.letters)} />`}
    <${Failure} error=${call.fault && { message: call.fault }} />
  </section>
`;

function Calls({ run, ...filter }) {
  const { data, error } = useLoaded(`runs/${run}/prompts?${query(filter)}`);
  if (!data) return html`<${NotLoaded} error=${error} />`;
  const { prompts } = data;
  if (!prompts.length) return html`<p>No model was called for this. The scenario gives it.</p>`;
  return prompts.map(
    (call, index) => html`<${Call} call=${call} title="Call ${index + 1} of ${prompts.length}: ${call.purpose}" />`,
  );
}

/** Takes a `run`, with the number of an `event` in it or the id of an `agent`. */
export function PromptButton(of) {
  const [open, setOpen] = useState(false);
  return html`
    <button class="quiet tool" title="The prompt and the raw reply" onClick=${() => setOpen(true)}>Prompt</button>
    ${open && html`<${Dialog} title="Prompt and reply" onClose=${() => setOpen(false)}><${Calls} ...${of} /><//>`}
  `;
}
