// What several views read from a run's events.

/** Returns the event with the scenario that holds at the end of `events`. */
export const setupOf = (events) =>
  events.findLast(({ type }) => type === "run.started" || type === "run.forked");

/** Returns the event that ends the run, or null while there is none. */
export const endOf = (events) => (events.at(-1)?.type === "run.ended" ? events.at(-1) : null);

/** Returns the values that came with a turn, its fields and its `let`, as pairs with their names. */
export const termsOf = (turn) => Object.entries({ ...turn.fields, ...turn.let });
