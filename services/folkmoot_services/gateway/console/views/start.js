// Picks or takes a scenario, checks it while it is typed, and starts it.
import { linkTo } from "../lib/address.js";
import { get, post } from "../lib/api.js";
import { counted } from "../lib/format.js";
import { useAction, useLoaded } from "../lib/hooks.js";
import { useKept } from "../lib/kept.js";
import { html, useState } from "../lib/ui.js";
import { Card, Failure, Figures, NotLoaded, Select } from "../parts/basics.js";
import { Editor } from "../parts/editor.js";

const OWN = { name: "", kind: "yours", description: "Paste a scenario, or open a file." };
const OWN_PAGE = "(own)";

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

/** Offers a seat to the reader, in a scenario that has no person in it yet. */
function SeatChoice({ seats, seat, onChange }) {
  const free = seats.filter(({ id, driver }) => driver === "model" || id === seat);
  if (!free.length || seats.some(({ id, driver }) => driver === "human" && id !== seat)) return null;
  const options = [["", "Nobody"], ...free.map(({ id, name }) => [id, name])];
  return html`<label>You play<${Select} label="You play" value=${seat} options=${options} onChange=${onChange} /></label>`;
}

/** A `scoped` token can start its own scenarios, and can neither check nor change them. */
export function Start({ subject, scoped }) {
  const listed = useLoaded("scenarios");
  const [chosen, setChosen] = useState(subject);
  const [text, write] = useKept("scenario", "");
  const [questions, setQuestions] = useKept("questions", {});
  const [seed, setSeed] = useKept("seed", "");
  const [seat, setSeat] = useState("");
  const action = useAction();

  const picked = chosen ?? (scoped ? listed.data?.scenarios[0]?.name : "council");
  const builtIn = listed.data?.scenarios.find(({ name }) => name === picked);
  const scenario = builtIn?.name ?? text;
  const question = builtIn?.question ? (questions[picked] ?? builtIn.question) : null;
  const isBlank = question?.trim() === "";
  const overrides = {
    ...(question && { "data.question": question }),
    ...(seat && { [`agents.${seat}.driver`]: "human" }),
  };
  const checkable = listed.data && !scoped && !isBlank && scenario.trim();
  const check = checkable && ((signal) => post("check", { scenario, overrides }, signal));
  const checked = useLoaded(check, { inputs: [checkable, question, seat], delay: builtIn ? 100 : 400 });
  if (!listed.data) return html`<${NotLoaded} error=${listed.error} />`;
  if (scoped && !builtIn) return html`<${Failure} error=${{ message: "This token may not start that scenario." }} />`;

  const setPicked = (name) => {
    setChosen(name || OWN_PAGE);
    setSeat("");
    history.replaceState(null, "", linkTo("new", name || OWN_PAGE));
  };
  const edit = (typed) => {
    write(typed);
    // The agent that was chosen may be gone from the new text.
    setSeat("");
  };
  const start = action.handler(async () => {
    const started = await post("runs", { scenario, overrides, seed: seed === "" ? null : Number(seed) });
    setSeed(null);
    location.hash = linkTo("runs", started.run);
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
    if (file) edit(await textOf(file));
  });
  const blank = isBlank && { message: "Write a question. The run would be paid for, and about nothing." };
  const error = checkable ? checked.error : blank;
  const valid = checkable && !error && checked.data;

  const option = ({ name, kind, description, version }) => html`
    <label class="option">
      <input
        type="radio"
        name="scenario"
        checked=${name === (builtIn?.name ?? "")}
        onChange=${() => setPicked(name)}
      />
      <span class="row"><b>${name || "Your own"}</b>${name && html`<span class="tag">${kind}</span>`}${version && html`<span class="tag">deployed</span>`}</span>
      <small>${description}</small>
    </label>
  `;
  const ready = html`
    <${Card}
      title=${picked}
      tools=${!scoped && html`<button type="button" class="quiet" onClick=${copy}>Edit a copy</button>`}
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
      <${Editor} text=${text} onInput=${edit} error=${error} />
    <//>
  `;
  return html`
    <div class="heading"><h1>New run</h1></div>
    <form class="start" onSubmit=${start}>
      <div class="options" role="radiogroup" aria-label="Scenarios">${!scoped && option(OWN)}${listed.data.scenarios.map(option)}</div>
      <div class="stack">
        ${builtIn ? ready : own}
        <${Card} title=${scoped ? "Start" : "Estimate for the longest run"}>
          ${valid && html`<${Estimate} checked=${valid} />${valid.warnings.map((warning) => html`<p class="notice">${warning}</p>`)}`}
          ${!valid && !scoped && html`<small>It appears once the scenario is valid.</small>`}
          <div class="row launch">
            ${!scoped && html`<label>Seed<input type="number" min="0" placeholder="Any" value=${seed} onInput=${(event) => setSeed(event.target.value)} /></label>`}
            ${valid && html`<${SeatChoice} seats=${valid.seats} seat=${seat} onChange=${setSeat} />`}
            <button class="primary" disabled=${!scoped && (!checkable || Boolean(error))} aria-busy=${action.busy}>Start the run</button>
          </div>
          <${Failure} error=${action.error} />
        <//>
      </div>
    </form>
  `;
}
