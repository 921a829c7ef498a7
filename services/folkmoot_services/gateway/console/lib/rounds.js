// Reads a society's log: its network and its answers at any round, and its measures over time.
import { worldAfter } from "./world.js";

const starts = ({ type }) => type === "phase.started";

// The console has a rendering of its own for each of these.
const RENDERED = new Set([
  "phase.started",
  "phase.closed",
  "memories.formed",
  "ties.changed",
  "talk.ended",
  "chain.answered",
  "poll.answered",
  "plugin.ran",
  "world.changed",
  "values.kept",
  "feed.seeded",
  "feed.acted",
]);

/** Returns the events of a round's phases that only the general rendering shows. */
export const otherEventsIn = (events, round) =>
  events.filter((event) => event.phase && event.round === round && !RENDERED.has(event.type));

/** Returns the news from outside, each with the round in which it was heard, or else arrived. */
export function newsIn(events) {
  const news = [];
  let now = 1;
  for (const event of events) {
    if (starts(event)) now = event.round;
    else if (event.type === "news.arrived") news.push({ ...event, round: now, unheard: true });
    else if (event.type === "memories.formed" && event.phase === "news")
      Object.assign(news.find(({ unheard }) => unheard) ?? {}, { round: event.round, unheard: false });
  }
  return news;
}

/** Returns the `ties` at the end of `round`, which are `fresh` if they are new in it. */
export function networkAt(events, round) {
  let ties = new Map();
  let complete = false;
  let directed = false;
  let now = 0;
  const keyOf = (tie) => JSON.stringify(directed ? tie : [...tie].sort());
  for (const event of events) {
    // A fork's network belongs to the round that follows it.
    const phase = event.type === "run.forked" ? events.slice(event.seq).find(starts) : event;
    if (phase && starts(phase) && (now = phase.round) > round) break;
    if (event.type === "network.drawn") {
      directed = Boolean(event.directed);
      ties = new Map(event.ties.map((tie) => [keyOf(tie), { tie }]));
      complete = Boolean(event.complete);
    } else if (event.type === "ties.changed") {
      for (const tie of event.dropped) ties.delete(keyOf(tie));
      for (const tie of event.added) ties.set(keyOf(tie), { tie, fresh: now === round });
    }
  }
  return { ties: [...ties.values()], complete, directed };
}

/** Returns each question's answers, oldest first. Those with options lead, and free text is last. */
export function questionsIn(events) {
  const questions = new Map();
  const named = (name, options = []) => {
    if (!questions.has(name)) questions.set(name, { options, answers: [] });
    return questions.get(name).answers;
  };
  const note = (name, round, agent, value) => {
    if (value === null || typeof value !== "object") named(name).push({ round, agent, value });
    else
      for (const [field, each] of Object.entries(value))
        note(`${name}.${field}`, round, agent, each);
  };
  for (const event of events) {
    if (event.type === "poll.closed") {
      const options = Object.keys(event.tally);
      if (options.length) named(event.poll, options);
      for (const [agent, value] of Object.entries(event.answers ?? {}))
        note(event.poll, event.round, agent, value);
      // An earlier answer must not stand in for one that is missing.
      for (const name of questions.keys())
        if (name.split(".")[0] === event.poll)
          for (const agent of event.missing) note(name, event.round, agent, null);
    } else if (event.kept) {
      for (const [agent, kept] of Object.entries(event.kept))
        for (const [name, value] of Object.entries(kept)) note(name, event.round, agent, value);
    }
  }
  const rank = ({ options, answers }) =>
    options.length ? 0 : answers.some(({ value }) => value?.length > 40) ? 2 : 1;
  return new Map([...questions].sort(([, a], [, b]) => rank(a) - rank(b)));
}

/** Returns each agent's latest answer at the end of `round`: its `value`, and its own `round`. */
export function latestAt(question, round) {
  const latest = new Map();
  for (const { round: at, agent, value } of question?.answers ?? []) {
    if (at > round) break;
    if (value === null) latest.delete(agent);
    else latest.set(agent, { value, round: at });
  }
  return latest;
}

/**
 * Returns, for each phase that measures something, its results by round. Polls come first.
 * `tallies` has the counts of each question's options, and `means` all else.
 */
export function measuresIn(events) {
  const closed = events.filter(
    ({ type, results }) => type === "phase.closed" && Object.keys(results).length,
  );
  closed.sort((a, b) => (a.kind !== "poll") - (b.kind !== "poll"));
  // The world has charts of its own.
  const world = worldAfter(events);
  const isOfWorld = ({ kind }, label) => kind === "set" && Object.hasOwn(world, label);
  const polls = Map.groupBy(
    events.filter(({ type }) => type === "poll.closed"),
    ({ poll }) => poll,
  );
  return [...Map.groupBy(closed, ({ phase }) => phase)].map(([phase, rounds]) => {
    const options = new Set(polls.get(phase)?.flatMap(({ tally }) => Object.keys(tally)));
    const [tallies, means] = [new Map(), []];
    for (const label of new Set(rounds.flatMap(({ results }) => Object.keys(results)))) {
      const points = rounds.map(({ round, results }) => ({ x: round, y: results[label] ?? null }));
      const [, field, option] = (polls.has(phase) && label.match(/^(\w+)\.(.*)/s)) || [];
      if (options.has(label) || field) {
        const [question, answer] = options.has(label)
          ? [phase, label]
          : [`${phase}.${field}`, option];
        if (!tallies.has(question)) tallies.set(question, []);
        tallies.get(question).push({ answer, points });
      } else if (!isOfWorld(rounds[0], label)) means.push({ label, points });
    }
    return {
      phase,
      kind: rounds[0].kind,
      tallies,
      means,
      missing: rounds.reduce((sum, { missing }) => sum + missing, 0),
    };
  });
}
