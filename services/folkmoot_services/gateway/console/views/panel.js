// A panel: the answers as they arrive, who is missing, and the result.
import { toned } from "../lib/colours.js";
import { counted, isTemplate, number, show } from "../lib/format.js";
import { html, useMemo } from "../lib/ui.js";
import { Avatar, Card, Facts, Tally, useSome } from "../parts/basics.js";
import { Composer, awaiting } from "../parts/composer.js";

function gather(events, agents) {
  const of = (kind) => events.filter(({ type, agent }) => type === kind && agent);
  const asked =
    events.find(({ type }) => type === "poll.opened")?.voters ?? agents.map(({ id }) => id);
  const [given, missed] = [of("answer.given"), of("answer.missed")];
  const settled = new Set([...given, ...missed].map(({ agent }) => agent));
  return { asked, given, missed, open: asked.filter((id) => !settled.has(id)) };
}

/** Fills in plain `data` look-ups. Any other expression is shown as it was written. */
const questionOf = ({ question, data = {} }) =>
  String(question.ask).replace(/\{\{\s*data\.(\w+)\s*\}\}/g, (written, key) =>
    Object.hasOwn(data, key) ? show(data[key]) : written,
  );

function tallySoFar({ options, score }, given) {
  if (!options && !score) return null;
  const [low, high] = score ?? [];
  const scores = high - low <= 100 ? Array.from({ length: high - low + 1 }, (_, n) => low + n) : [];
  const listed = Array.isArray(options) ? options : scores;
  const counts = new Map(listed.map((option) => [String(option), 0]));
  for (const { answer } of given) counts.set(String(answer), (counts.get(String(answer)) ?? 0) + 1);
  return Object.fromEntries(counts);
}

const CLOSED = {
  all: "once nobody was left to wait for",
  quorum: "at the quorum",
  deadline: "at the deadline",
};

function Result({ ended, tally }) {
  const { answer, winner, tied, mean, closed_by: closedBy } = ended?.outcome ?? {};
  const facts = Object.entries({
    winner,
    tied: tied?.length ? tied : null,
    mean,
    closed: CLOSED[closedBy],
  });
  return html`
    <${Card} title="Result">
      ${answer && html`<p class="speech" dir="auto">${answer}</p>`}
      ${ended?.detail && html`<p class="text">${ended.detail}</p>`}
      ${tally && html`<${Tally} of=${ended?.outcome.tally ?? tally} />`}
      ${
        closedBy
          ? html`<${Facts} of=${Object.fromEntries(facts.filter(([, value]) => (value ?? null) !== null))} />`
          : html`<small>${ended ? "The run ended before the panel closed." : "The panel is still open."}</small>`
      }
    <//>
  `;
}

const Answer = ({ agent, answer }) => html`
  <li class="turn" style=${toned(agent.index)}>
    <${Avatar} agent=${agent} />
    <div>
      <header><bdi class="speaker">${agent.name}</bdi></header>
      <p class="speech" dir="auto">${show(answer)}</p>
    </div>
  </li>
`;

export function Panel({ info, scenario, events, agents, who, live, ended }) {
  const { asked, given, missed, open } = useMemo(() => gather(events, agents), [events, agents]);
  const [answers, moreAnswers] = useSome(given, 100);
  const unheard = open.map((agent) => ({
    agent,
    reason: live ? "Still to answer." : "Gave no answer.",
  }));
  const [absent, moreAbsent] = useSome([...missed, ...unheard], 20);
  const seats = agents
    .filter(({ driver }) => live && driver === "human")
    .map((agent) => ({ agent, awaited: awaiting(events, agent.id) }))
    .filter(({ awaited }) => awaited);
  const question = questionOf(scenario);
  const count = html`<small>${number(given.length)} of ${counted(asked.length, "member")}</small>`;
  return html`
    <div class="columns">
      <div class="stack">
        <${Card} title="Question">
          <p class="speech" dir="auto">${question}</p>
          ${isTemplate(question) && html`<small>What stands in braces is filled in for each member.</small>`}
        <//>
        ${seats.map((seat) => html`<${Composer} key=${seat.agent.id} info=${info} events=${events} moves=${seat.awaited.moves} ...${seat} />`)}
        <${Card} title="Answers" tools=${count}>
          <progress max=${asked.length} value=${given.length} aria-label="Answers so far"></progress>
          <ol class="transcript">
            ${answers.map(({ seq, agent, answer }) => html`<${Answer} key=${seq} agent=${who(agent)} answer=${answer} />`)}
          </ol>
          ${moreAnswers}
        <//>
      </div>
      <div class="stack side">
        <${Result} ended=${ended} tally=${tallySoFar(scenario.question, given)} />
        <${Card} title="Missing">
          ${
            absent.length
              ? html`<ul class="list">${absent.map(({ agent, reason }) => html`<li key=${agent}><bdi>${who(agent).name}</bdi><small>${reason}</small></li>`)}</ul>`
              : html`<small>Nobody: every member has answered.</small>`
          }
          ${moreAbsent}
        <//>
      </div>
    </div>
  `;
}
