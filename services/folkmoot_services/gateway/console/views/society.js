// A society: its network at any round, its measures over time, and its members.
import { useParam } from "../lib/address.js";
import { spreadOf, threadsAt } from "../lib/board.js";
import { UNANSWERED, colouringOf } from "../lib/classes.js";
import { clipped, counted, isTemplate, number, spaced } from "../lib/format.js";
import { measuresIn, networkAt, newsIn, questionsIn } from "../lib/rounds.js";
import { html, useMemo, useRef, useState } from "../lib/ui.js";
import { AgentCard } from "../parts/agent.js";
import { Card, Select, useSome } from "../parts/basics.js";
import { Feed } from "../parts/feed.js";
import { Measure } from "../parts/measure.js";
import { Network } from "../parts/network.js";
import { Outcome } from "../parts/results.js";
import { ArmsByRound, Happened, Heard, Talks, World } from "../parts/round.js";
import { ToolCalls } from "../parts/tools.js";

const Swatch = ({ colour, carried, children }) =>
  html`<span class="swatch ${carried ? "carried" : ""}" style=${{ "--tone": `var(${colour})` }}>${children}</span>`;

function useTies(events, round, agents, who) {
  const changed = events.findLast(
    ({ type }) => type === "ties.changed" || type === "network.drawn",
  );
  return useMemo(() => {
    const { ties, ...shape } = networkAt(events, round);
    const known = ties.filter(({ tie }) => tie.every((id) => who(id).driver));
    return { ...shape, ties: known.map(({ tie, fresh }) => ({ ends: tie.map((id) => who(id).index), fresh })) };
  }, [changed, round, agents]);
}

/** Counts the round's own answers as the chart does, and apart from them those carried over. */
function Legend({ classes, marks, rewired }) {
  const count = (colour, carried) =>
    marks.filter((mark) => mark.colour === colour && Boolean(mark.carried) === carried).length;
  const entry = ({ label, colour }, carried = false) => html`
    <li><${Swatch} ...${{ colour, carried }}>${clipped(label, 40)}${carried && ", from an earlier round"} <b>${number(count(colour, carried))}</b><//></li>
  `;
  const hasBlanks = !classes.some(({ colour }) => colour === UNANSWERED) && count(UNANSWERED, false) > 0;
  return html`
    <ul class="row legend" aria-label="Answers">
      ${classes.map((each) => entry(each))}
      ${classes.filter(({ colour }) => count(colour, true)).map((each) => entry(each, true))}
      ${classes.length > 0 && hasBlanks && entry({ label: "no answer", colour: UNANSWERED })}
      ${rewired && html`<li><span class="swatch tie" style=${{ "--tone": "var(--warn)" }}>new tie</span></li>`}
    </ul>
  `;
}

function Slider({ round, newest, news, onSlide }) {
  const mark = ([at, items]) => html`
    <button
      class="news"
      style=${{ "--at": Math.min(at / (newest || 1), 1) }}
      aria-label="News in round ${at}"
      title=${items.map(({ text }) => clipped(text, 200)).join("\n")}
      onClick=${() => onSlide(at)}
    ></button>
  `;
  return html`
    <div class="track">
      <input
        type="range"
        aria-label="Round"
        min="0"
        max=${newest}
        value=${round}
        disabled=${!newest}
        onInput=${({ target }) => onSlide(target.valueAsNumber)}
      />
      ${[...Map.groupBy(news, (each) => each.round)].map(mark)}
    </div>
  `;
}

function Members({ agents, answerOf, onSelect }) {
  const [search, setSearch] = useState("");
  const part = search.trim().toLowerCase();
  const found = agents.filter(({ id, name }) => `${name}\n${id}`.toLowerCase().includes(part));
  const [some, more] = useSome(found, 12);
  const member = (agent) => html`
    <li key=${agent.id}><button onClick=${() => onSelect(agent.id)}><bdi>${agent.name}</bdi>${answerOf(agent)}</button></li>
  `;
  return html`
    <${Card} title="Agents" tools=${html`<small>${number(agents.length)}</small>`}>
      <input
        type="search"
        aria-label="Find an agent"
        placeholder="Find an agent"
        value=${search}
        onInput=${(event) => setSearch(event.target.value)}
      />
      ${found.length ? html`<ul class="members">${some.map(member)}</ul>` : html`<small>Nobody has that name.</small>`}
      ${more}
    <//>
  `;
}

/** Returns a poll's question, unless it is a template. */
function askOf({ phases }, id) {
  const entry = phases.find((each) => each.poll && (each.id ?? each.poll.id ?? "poll") === id);
  return isTemplate(entry?.poll.ask) ? null : entry?.poll.ask;
}

export function Society({ info, scenario, events, agents, who, live, ended, onFork }) {
  const [pinned, setPinned] = useParam("round");
  const [asked, setAsked] = useParam("colour");
  const [selected, setSelected] = useParam("agent");
  const [post, setPost] = useParam("post");
  const newest = events.findLast(({ type }) => type === "phase.started")?.round ?? 0;
  const round = /^\d+$/.test(pinned) ? Math.min(Number(pinned), newest) : newest;
  const closed = events.findLast(({ type }) => type === "phase.closed");

  const questions = useMemo(() => questionsIn(events), [closed]);
  const measures = useMemo(() => measuresIn(events), [closed]);
  const threads = useMemo(() => threadsAt(events, round), [events, round]);
  const news = useMemo(() => newsIn(events), [events]);
  const followed = threads.find((thread) => String(thread.post.id) === post);
  const name = questions.has(asked) ? asked : questions.keys().next().value;
  const { classes, marks } = useMemo(() => {
    const { classes, markOf } = followed ? spreadOf(followed) : colouringOf(questions.get(name), round);
    return { classes, marks: agents.map(({ id }) => markOf(id)) };
  }, [followed, questions, name, round, agents]);
  const { ties: layout } = useTies(events, Infinity, agents, who);
  const { ties, complete, directed } = useTies(events, round, agents, who);

  const answerOf = ({ index }) => classes.length > 0 && html`<${Swatch} ...${marks[index]}>${marks[index].text}<//>`;
  const agent = agents.find(({ id }) => id === selected);
  const people = useRef();
  const close = () => {
    setSelected();
    people.current.focus({ preventScroll: true });
  };
  const forkAt = events.findLast(
    (event) =>
      (event.type === "phase.closed" && event.round <= round) || event.type === "run.started",
  ).seq;
  const played = ended?.reason === "completed" && round === (scenario.rounds ?? 1);
  const fork = () => onFork(forkAt, played ? { rounds: round + 1 } : {});
  const colourings = [...questions.keys()].map((each) => [each, `Colour by ${spaced(each)}`]);
  const tools = html`
    <div class="row">
      <small>${complete ? "everyone is tied" : counted(ties.length, "tie")}</small>
      ${directed && ties.length > 0 && html`<small>(an arrow means “follows”)</small>`}
      ${followed && html`<button class="quiet" onClick=${() => setPost()}>Spread of “${clipped(followed.post.text, 24)}” ✕</button>`}
      ${!followed && name && html`<${Select} label="Colour by" value=${name} options=${colourings} onChange=${setAsked} />`}
    </div>
  `;
  return html`
    <div class="columns society">
      <${Card} title="Network" tools=${tools}>
        <${Network}
          ...${{ agents, layout, ties, directed, marks }}
          selected=${agent?.index}
          onSelect=${(id) => id && setSelected(id)}
          describe=${(each) => `${each.name}: ${marks[each.index].text}`}
        />
        <${Legend} classes=${classes} marks=${marks} rewired=${ties.some(({ fresh }) => fresh)} />
        <div class="row slider">
          <output>${round ? `Round ${round} of ${scenario.rounds ?? 1}` : "The start"}</output>
          <${Slider} ...${{ round, newest, news }} onSlide=${(at) => setPinned(at >= newest ? null : at)} />
          <button class="quiet" onClick=${fork}>Fork from here</button>
        </div>
      <//>
      <div class="stack people" ref=${people} tabindex="-1">
        ${
          agent
            ? html`<${AgentCard} key=${agent.id} answer=${answerOf(agent)} ...${{ info, agent, events, round, who }} onClose=${close} />`
            : html`<${Members} ...${{ agents, answerOf }} onSelect=${setSelected} />`
        }
        ${ended && scenario.outcome && html`<${Outcome} ended=${ended} names=${Object.keys(scenario.outcome)} />`}
      </div>
      <div class="stack">
        <${Heard} ...${{ events, news, round }} />
        <${Feed} ...${{ threads, followed, events, round, who }} run=${info.run} onFollow=${setPost} />
        <${World} ...${{ events, round }} />
        <${Talks} ...${{ events, round, who }} />
        <${ArmsByRound} ...${{ events, round }} />
        ${measures.map((measure) => html`<${Measure} key=${measure.phase} ...${measure} questions=${questions} ask=${askOf(scenario, measure.phase)} />`)}
        <${ToolCalls} ...${{ events, who, live }} />
        <${Happened} ...${{ events, round, who }} />
      </div>
    </div>
  `;
}
