// A panel: the answers as they arrive, who is missing, and the result.
import { useParam } from "../lib/address.js";
import { toned } from "../lib/colours.js";
import { clipped, counted, isTemplate, number, percent, show } from "../lib/format.js";
import { html, useMemo } from "../lib/ui.js";
import { Avatar, Card, Facts, Select, Tally, useSome } from "../parts/basics.js";
import { PromptButton } from "../parts/prompt.js";
import { Arms } from "../parts/results.js";
import { Against, Groups } from "../parts/survey.js";
import { ToolCalls } from "../parts/tools.js";

/** Returns who was asked one question, and what came of it. A lone question has no `id`. */
function gather(events, agents, id) {
  const own = events.filter(({ poll, question }) => !id || id === (poll ?? question));
  const of = (kind) => own.filter(({ type, agent }) => type === kind && agent);
  const opened = own.find(({ type }) => type === "poll.opened");
  const asked = opened?.voters ?? agents.map((agent) => agent.id);
  const [given, missed] = [of("answer.given"), of("answer.missed")];
  const settled = new Set([...given, ...missed].map(({ agent }) => agent));
  return { asked, given, missed, open: asked.filter((id) => !settled.has(id)) };
}

/** Fills in plain `data` look-ups. Any other expression is shown as it was written. */
const questionOf = (question, data = {}) =>
  String(question.ask).replace(/\{\{\s*data\.(\w+)\s*\}\}/g, (written, key) =>
    Object.hasOwn(data, key) ? show(data[key]) : written,
  );

const inWords = ({ scale }, answer) => scale?.[answer - 1] ?? answer;

function tallySoFar(question, given) {
  const { options = question.scale, score } = question;
  if (!options && !score) return null;
  const [low, high] = score ?? [];
  const scores = high - low <= 100 ? Array.from({ length: high - low + 1 }, (_, n) => low + n) : [];
  const listed = Array.isArray(options) ? options : scores;
  const counts = new Map(listed.map((option) => [String(option), 0]));
  for (const chosen of given.flatMap(({ answer }) => inWords(question, answer)))
    counts.set(String(chosen), (counts.get(String(chosen)) ?? 0) + 1);
  return Object.fromEntries(counts);
}

const CLOSED = {
  all: "once nobody was left to wait for",
  quorum: "at the quorum",
  deadline: "at the deadline",
};

const inPercent = (shares) =>
  Object.entries(shares).map(([option, share]) => `${option}: ${percent(share ?? 0)}`).join("\n");

function Result({ ended, tally, score, results, synthesis }) {
  const { answer, winner, tied, mean, share, skipped, closed_by: closedBy } = results;
  const facts = Object.entries({
    winner,
    tied: tied?.length ? tied : null,
    mean,
    estimate: share && Object.values(share).some(Boolean) ? inPercent(share) : null,
    skipped: skipped?.length || null,
    closed: CLOSED[closedBy],
  });
  return html`
    <${Card} title="Result" tools=${answer && synthesis && html`<${PromptButton} run=${synthesis.run} event=${synthesis.seq} />`}>
      ${answer && html`<p class="speech" dir="auto">${answer}</p>`}
      ${ended?.detail && html`<p class="text">${ended.detail}</p>`}
      ${tally && html`<${Tally} of=${results.tally ?? tally} score=${score} />`}
      ${
        results.answers
          ? html`<${Facts} of=${Object.fromEntries(facts.filter(([, value]) => (value ?? null) !== null))} />`
          : html`<small>${ended ? "The run ended before the panel closed." : "The panel is still open."}</small>`
      }
    <//>
  `;
}

const promptOf = ({ run, seq }, { driver }) =>
  seq && driver === "model" && html`<${PromptButton} run=${run} event=${seq} />`;

const Answer = ({ agent, answer, given }) => html`
  <li class="turn" style=${toned(agent.index)}>
    <${Avatar} agent=${agent} />
    <div>
      <header><bdi class="speaker">${agent.name}</bdi>${promptOf(given, agent)}</header>
      <p class="speech" dir="auto">${show(answer)}</p>
      ${given.probabilities && html`<small>drawn from ${inPercent(given.probabilities).replaceAll("\n", ", ")}</small>`}
    </div>
  </li>
`;

export function Panel({ scenario, events, agents, who, live, ended }) {
  const [picked, setPicked] = useParam("question");
  const { questions = [] } = scenario;
  const latest = events.findLast(({ type }) => type === "poll.opened")?.poll;
  const shown = picked || (live && latest);
  const put = scenario.question ?? questions.find(({ id }) => id === shown) ?? questions[0];
  const { asked, given, missed, open } = useMemo(
    () => gather(events, agents, put.id),
    [events, agents, put.id],
  );
  const [answers, moreAnswers] = useSome(given, 100);
  const unheard = open.map((agent) => ({
    agent,
    reason: live ? "Still to answer." : "Gave no answer.",
  }));
  const [absent, moreAbsent] = useSome([...missed, ...unheard], 20);
  const results = (put.id ? ended?.outcome.questions?.[put.id] : ended?.outcome) ?? {};
  const synthesis = events.findLast(({ type, agent }) => type === "answer.given" && !agent);
  const question = questionOf(put, scenario.data);
  const count = html`<small>${number(given.length)} of ${counted(asked.length, "member")}</small>`;
  const choice = ({ id, ask }, index) => [id, `${index + 1} of ${questions.length}: ${isTemplate(ask) ? id : clipped(ask, 40)}`];
  const chooser = put.id && html`<${Select} label="Question" value=${put.id} options=${questions.map(choice)} onChange=${setPicked} />`;
  return html`
    <${Card} title="Question" tools=${chooser}>
      <p class="speech" dir="auto">${question}</p>
      ${isTemplate(question) && html`<small>What stands in braces is filled in for each member.</small>`}
    <//>
    <div class="columns panel">
      <div class="stack">
        <${Against} results=${results} />
        <${Groups} results=${results} />
        <${Arms} of=${ended?.outcome.by_arm} question=${put.id} />
        <${Card} title="Answers" tools=${count}>
          <progress max=${asked.length} value=${given.length} aria-label="Answers so far"></progress>
          <ol class="transcript">
            ${answers.map((each) => html`<${Answer} key=${each.seq} given=${each} agent=${who(each.agent)} answer=${inWords(put, each.answer)} />`)}
          </ol>
          ${moreAnswers}
        <//>
        <${ToolCalls} ...${{ events, who, live }} />
      </div>
      <div class="stack side">
        <${Result} ...${{ ended, results, synthesis }} tally=${tallySoFar(put, given)} score=${put.score} />
        <${Card} title="Missing">
          ${
            absent.length
              ? html`<ul class="list">${absent.map((each) => html`<li key=${each.agent}><div class="row"><bdi>${who(each.agent).name}</bdi>${promptOf(each, who(each.agent))}</div><small>${each.reason}</small></li>`)}</ul>`
              : html`<small>Nobody: every member has answered.</small>`
          }
          ${moreAbsent}
        <//>
      </div>
    </div>
  `;
}
