// The buttons that steer a run, and the forms behind them.
import { post, request } from "../lib/api.js";
import { lines, number } from "../lib/format.js";
import { useAction } from "../lib/hooks.js";
import { html, useState } from "../lib/ui.js";
import { Dialog, Failure } from "./basics.js";

const numberOrNull = (text) => (text === "" ? null : Number(text));

export function ForkDialog({ run, at, suggested, onClose }) {
  const fork = async ({ changes, seed }) => {
    const body = { at, set: lines(changes), seed: numberOrNull(seed) };
    location.hash = `#/runs/${(await post(`runs/${run}/fork`, body)).run}`;
  };
  return html`
    <${Dialog} title="Fork this run" verb="Start the fork" onSubmit=${fork} onClose=${onClose}>
      <p>A new run keeps everything up to this point (event ${at} of the log) and goes on from there. This one is left as it is.</p>
      <label>
        <span>Changes <small>optional, one PATH=VALUE a line</small></span>
        <textarea
          name="changes"
          class="code"
          rows="3"
          spellcheck=${false}
          defaultValue=${suggested}
          placeholder="sampling.temperature=1.1"
        ></textarea>
      </label>
      <label>
        <span>Seed <small>another seed gives another run</small></span>
        <input name="seed" type="number" min="0" placeholder="The same" />
      </label>
    <//>
  `;
}

const FORMATS = {
  csv: "A table of turns and answers (CSV)",
  markdown: "The transcript (Markdown)",
  graphml: "The network (GraphML)",
  jsonl: "The whole run, with private facts (JSON Lines)",
};

/** Through `request`, as a plain link could not carry the token. */
async function download(run, format) {
  const response = await request(`runs/${run}/export?format=${format}`);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await response.blob());
  link.download = response.headers.get("Content-Disposition").split('"')[1];
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

function dialogs({ run, kind, usage }, act) {
  const limit = (name) => html`
    <label>
      <span>Most ${name} <small>${number(usage[name])} spent so far</small></span>
      <input name=${name} type="number" min="0" step=${name === "cost" ? "any" : 1} placeholder="Unchanged" />
    </label>
  `;
  return {
    inject: {
      title: kind === "society" ? "Add news" : "Add a remark",
      verb: "Add",
      onSubmit: (news) => act("inject", news),
      children: html`
        <label>What everyone hears<textarea name="text" rows="3" dir="auto" required></textarea></label>
        <label><span>Source <small>optional</small></span><input name="source" /></label>
      `,
    },
    budget: {
      title: "Raise the budget",
      verb: "Resume",
      onSubmit: (typed) => {
        const limits = Object.entries(typed).filter(([, text]) => text !== "");
        if (!limits.length)
          throw new Error("Raise the limit that was reached, or the run pauses again.");
        return act(
          "resume",
          Object.fromEntries(limits.map(([name, text]) => [name, Number(text)])),
        );
      },
      children: ["calls", "tokens", "cost"].map(limit),
    },
    export: {
      title: "Export this run",
      verb: "Download",
      onSubmit: ({ format }) => download(run, format),
      children: html`
        <label>
          Format
          <select name="format">
            ${Object.entries(FORMATS).map(([name, label]) => html`<option value=${name}>${label}</option>`)}
          </select>
        </label>
      `,
    },
    cancel: {
      title: "Cancel this run?",
      verb: "Cancel the run",
      onSubmit: () => act("cancel"),
      children: html`<p>It cannot be resumed. Its log is kept, and can be forked.</p>`,
    },
    delete: {
      title: "Delete this run?",
      verb: "Delete the run",
      onSubmit: async () => {
        await request(`runs/${run}`, { method: "DELETE" });
        location.hash = "#/runs";
      },
      children: html`<p>Its log and its stored replies are deleted for good.</p>`,
    },
  };
}

export function Steering({ info, onChange }) {
  const [open, setOpen] = useState(null);
  const action = useAction();
  const act = (verb, body) =>
    post(`runs/${info.run}/${verb}`, body).then(() => onChange(verb, body));
  const forms = dialogs(info, act);
  const opener = (name, label) => html`<button onClick=${() => setOpen(name)}>${label}</button>`;
  const [label, toggle] =
    info.status !== "paused"
      ? ["Pause", action.handler(() => act("pause"))]
      : [
          "Resume",
          info.reason === "budget" ? () => setOpen("budget") : action.handler(() => act("resume")),
        ];
  const live = html`
    ${info.kind !== "panel" && opener("inject", forms.inject.title)}
    <button class=${label === "Resume" ? "primary" : ""} onClick=${toggle}>${label}</button>
    ${opener("cancel", "Cancel")}
  `;
  return html`
    <div class="row">
      ${
        /^https?:\/\//.test(info.trace_url ?? "") &&
        html`<a class="button" href=${info.trace_url} target="_blank" rel="noreferrer">Trace ↗</a>`
      }
      ${!info.parent && opener("export", "Export")}
      ${!info.parent && (info.status === "ended" ? opener("delete", "Delete") : live)}
      <${Failure} error=${action.error} />
    </div>
    ${open && html`<${Dialog} ...${forms[open]} onClose=${() => setOpen(null)} />`}
  `;
}
