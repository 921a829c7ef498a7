// The values of a scenario that a fork is likely to change, and what a person types for them.
import { setupOf } from "./events.js";
import { spaced } from "./format.js";
import { worldAfter } from "./world.js";

const MOST = 60;
const PLAIN = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;
const GROUPED = /^[+-]?[1-9]\d{0,2}([, ]\d{3})+(\.\d+)?$/;

function leaves(value, path, label) {
  if (value === null || value === undefined || Array.isArray(value)) return [];
  if (typeof value !== "object") return [{ path, label, value }];
  return Object.entries(value).flatMap(([key, each]) =>
    leaves(each, `${path}.${key}`, `${label} ${spaced(key)}`.trim()),
  );
}

/** Returns the single values that hold at the end of `events`, each with a `path` and a `label`. */
export function presentValues(events) {
  const { kind, rounds = 1, limits, agents, data } = setupOf(events).scenario;
  const own = (agent, index) =>
    leaves(agent.private, `agents.${agent.id ?? index}.private`, `${agent.name ?? agent.id}:`);
  // A fork can set a value of the world only as a whole.
  const world = Object.entries(worldAfter(events)).filter(([, value]) => Object(value) !== value);
  return [
    ...leaves(kind === "society" ? rounds : null, "rounds", "rounds"),
    ...leaves(limits?.turns, "limits.turns", "most turns"),
    ...leaves(Object.fromEntries(world), "world", "world:"),
    ...(Array.isArray(agents) ? agents.slice(0, MOST).flatMap(own) : []),
    ...leaves(data, "data", ""),
  ].slice(0, MOST);
}

/** Reads `typed` as the kind of value that it replaces. */
export function readAs({ label, value }, typed) {
  if (typeof value === "boolean") return typed === "true";
  if (typeof value !== "number") return typed.replaceAll("\r\n", "\n");
  const text = typed.trim();
  const number = Number(GROUPED.test(text) ? text.replace(/[, ]/g, "") : PLAIN.test(text) ? text : NaN);
  if (Number.isFinite(number)) return number;
  throw new Error(`“${label}” is a number, and “${text}” is not. Write it like 18000 or 4.5.`);
}
