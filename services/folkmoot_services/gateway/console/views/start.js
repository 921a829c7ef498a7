// Picks or takes a scenario, checks it while it is typed, and starts it.
import { get, post } from "../lib/api.js";
import { counted } from "../lib/format.js";
import { useAction, useLoaded } from "../lib/hooks.js";
import { html, useState } from "../lib/ui.js";
import { Card, Failure, Figures, Loading } from "../parts/basics.js";
import { Editor } from "../parts/editor.js";

const OWN = { name: "", kind: "yours", description: "Paste a scenario, or open a file." };
const DRAFT = "folkmoot-draft";
const MOST_KEPT = 1_000_000;

async function textOf(file) {
  const bytes = new Uint8Array(await file.arrayBuffer());
  const encoding = { 0xff: "utf-16le", 0xfe: "utf-16be" }[bytes[0]] ?? "utf-8";
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes).replaceAll("\r\n", "\n");
  } catch {
    throw new Error(`${file.name} is not UTF-8 text. Save it as UTF-8, or paste its text.`);
  }
}

function Estimate({ checked: { agents, estimate } }) {
  const { turns, calls, tokens, cost, most_calls: most } = estimate;
  const worst = `${counted(most, "call")} and ${counted(estimate.most_tokens, "token")}`;
  const figures = { Agents: agents, ...(turns && { Turns: turns }), Calls: calls, Tokens: tokens };
  return html`
    <${Figures} of=${cost === null ? figures : { ...figures, Cost: cost }} />
    <small>
      A run that ends sooner costs less. If every reply took all its attempts, it would be ${worst}.
      ${cost === null && " Give the model a price in folkmoot.toml to see the cost."}
    </small>
  `;
}

export function Start({ subject }) {
  const listed = useLoaded("scenarios");
  const [picked, setPicked] = useState(subject ?? "council");
  const [text, setText] = useState(() => sessionStorage.getItem(DRAFT) ?? "");
  const [questions, setQuestions] = useState({});
  const [seed, setSeed] = useState("");
  const action = useAction();

  const builtIn = listed.data?.scenarios.find(({ name }) => name === picked);
  const scenario = builtIn?.name ?? text;
  const question = questions[picked] ?? builtIn?.question;
  const body = { scenario, overrides: question ? { "data.question": question } : {} };
  const checkable = listed.data && scenario.trim();
  const check = checkable && ((signal) => post("check", body, signal));
  const checked = useLoaded(check, { inputs: [checkable, question], delay: builtIn ? 100 : 400 });
  if (!listed.data)
    return listed.error ? html`<${Failure} error=${listed.error} />` : html`<${Loading} />`;

  const write = (typed) => {
    setText(typed);
    sessionStorage.setItem(DRAFT, typed.length < MOST_KEPT ? typed : "");
  };
  const start = action.handler(async () => {
    const started = await post("runs", { ...body, seed: seed === "" ? null : Number(seed) });
    location.hash = `#/runs/${started.run}`;
  });
  const copy = action.handler(async () => {
    if (text.trim() && !confirm("Replace the scenario that you were writing?")) return;
    const { text: written } = await get(`scenarios/${picked}`);
    const asked = () => `question: ${JSON.stringify(question)}`;
    write(question ? written.replace(`question: ${builtIn.question}`, asked) : written);
    setPicked("");
  });
  const open = action.handler(async ({ target }) => {
    const [file] = target.files;
    // Otherwise the same file, opened again after an edit, would be no change.
    target.value = "";
    if (file) write(await textOf(file));
  });
  const error = checkable ? checked.error : null;

  const option = ({ name, kind, description }) => html`
    <label class="option">
      <input
        type="radio"
        name="scenario"
        checked=${name === (builtIn?.name ?? "")}
        onChange=${() => setPicked(name)}
      />
      <span class="row"><b>${name || "Your own"}</b>${name && html`<span class="tag">${kind}</span>`}</span>
      <small>${description}</small>
    </label>
  `;
  const ready = html`
    <${Card}
      title=${picked}
      tools=${html`<button type="button" class="quiet" onClick=${copy}>Edit a copy</button>`}
    >
      <p class="speech">${builtIn?.description}</p>
      ${
        builtIn?.question &&
        html`<label>
        Your question
        <textarea
          rows="2"
          dir="auto"
          required
          value=${question}
          onInput=${(event) => setQuestions({ ...questions, [picked]: event.target.value })}
        ></textarea>
      </label>`
      }
      <${Failure} error=${error} />
    <//>
  `;
  const own = html`
    <${Card}
      title="Your scenario"
      tools=${html`<label class="button quiet">Open a file<input type="file" accept=".yaml,.yml,.json" onChange=${open} /></label>`}
    >
      <${Editor} text=${text} onInput=${write} error=${error} />
    <//>
  `;
  return html`
    <div class="heading"><h1>New run</h1></div>
    <form class="start" onSubmit=${start}>
      <div class="options" role="radiogroup" aria-label="Scenarios">${[OWN, ...listed.data.scenarios].map(option)}</div>
      <div class="stack">
        ${builtIn ? ready : own}
        <${Card} title="Estimate for the longest run">
          ${
            checkable && checked.data && !error
              ? html`<${Estimate} checked=${checked.data} />`
              : html`<small>It appears once the scenario is valid.</small>`
          }
          <div class="row launch">
            <label>Seed<input type="number" min="0" placeholder="Any" value=${seed} onInput=${(event) => setSeed(event.target.value)} /></label>
            <button class="primary" disabled=${!checkable || Boolean(error)} aria-busy=${action.busy}>Start the run</button>
          </div>
          <${Failure} error=${action.error} />
        <//>
      </div>
    </form>
  `;
}
