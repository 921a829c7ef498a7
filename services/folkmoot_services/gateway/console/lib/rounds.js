// Reads a society's log: its network and its answers at any round, and its measures over time.
import { show } from "./format.js";

const keyOf = (tie) => JSON.stringify([...tie].sort());

/** Returns the ties at the end of `round`, and those of them that are new in it. */
export function networkAt(events, round) {
  let ties = new Map();
  let complete = false;
  let now = 0;
  for (const event of events) {
    if (event.type === "phase.started" && (now = event.round) > round) break;
    if (event.type === "network.drawn") {
      ties = new Map(event.ties.map((tie) => [keyOf(tie), { tie }]));
      complete = Boolean(event.complete);
    } else if (event.type === "ties.changed") {
      for (const tie of event.dropped) ties.delete(keyOf(tie));
      for (const tie of event.added) ties.set(keyOf(tie), { tie, fresh: now === round });
    }
  }
  return { ties: [...ties.values()], complete };
}

/** Returns each question's answers, oldest first. Questions with options come first. */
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
    } else if (event.type === "talk.ended" || event.type === "plugin.ran") {
      for (const [agent, kept] of Object.entries(event.kept ?? {}))
        for (const [name, value] of Object.entries(kept)) note(name, event.round, agent, value);
    }
  }
  return new Map([...questions].sort(([, a], [, b]) => !a.options.length - !b.options.length));
}

/** Returns each agent's latest answer at the end of `round`. */
export function latestAt(question, round) {
  const latest = new Map();
  for (const { round: at, agent, value } of question?.answers ?? []) {
    if (at > round) break;
    if (value === null) latest.delete(agent);
    else latest.set(agent, value);
  }
  return latest;
}

/**
 * Sorts a question's answers into at most `most` classes, the same in every round, and returns
 * their `labels` and the function that gives an answer's class.
 */
export function classesOf(question, most) {
  const values = question?.answers.flatMap(({ value }) => value ?? []) ?? [];
  const counts = new Map(question?.options.map((option) => [option, 0]));
  for (const value of values) counts.set(String(value), (counts.get(String(value)) ?? 0) + 1);
  if (counts.size > most && values.every(Number.isFinite)) return bands(values);
  const ranked = [...counts.keys()];
  if (counts.size > most) ranked.sort((a, b) => counts.get(b) - counts.get(a));
  const labels = counts.size > most ? [...ranked.slice(0, most - 1), "any other"] : ranked;
  return { labels, classOf: (value) => (labels.indexOf(String(value)) + most) % most };
}

function bands(values, count = 5) {
  const low = values.reduce((a, b) => Math.min(a, b), Infinity);
  const step = (values.reduce((a, b) => Math.max(a, b), low) - low) / count || 1;
  const label = (_, band) => `${show(low + band * step)} to ${show(low + (band + 1) * step)}`;
  return {
    labels: Array.from({ length: count }, label),
    classOf: (value) => Math.min(count - 1, Math.floor((value - low) / step)),
  };
}

/** Returns, for each phase that measures something, its results by round. Polls come first. */
export function measuresIn(events) {
  const closed = events.filter(
    ({ type, results }) => type === "phase.closed" && Object.keys(results).length,
  );
  closed.sort((a, b) => (a.kind !== "poll") - (b.kind !== "poll"));
  return [...Map.groupBy(closed, ({ phase }) => phase)].map(([phase, rounds]) => {
    const names = [...new Set(rounds.flatMap(({ results }) => Object.keys(results)))];
    const counts = rounds[0].kind === "poll";
    const series = names.map((label, index) => ({
      label,
      index,
      points: rounds.map(({ round, results }) => ({
        x: round,
        y: results[label] ?? (counts ? 0 : null),
      })),
    }));
    return { phase, series, missing: rounds.reduce((sum, { missing }) => sum + missing, 0) };
  });
}
