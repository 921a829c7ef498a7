// Sorts a question's answers into a few coloured classes, for the network and the charts alike.
import { SHADES, TONES, shade, tone } from "./colours.js";
import { allNumbers, clipped, inOrder, show } from "./format.js";
import { latestAt } from "./rounds.js";

const BANDS = 5;

export const UNANSWERED = "--edge";

/**
 * Returns a question's `classes`, and `markOf`, which gives an agent's `colour` and `text` at the
 * end of `round`, and whether its answer is `carried` over from an earlier one.
 */
export function colouringOf(question, round) {
  const { classes, classOf } = classesOf(question);
  const answers = latestAt(question, round);
  const markOf = (id) => {
    if (!answers.has(id)) return { colour: UNANSWERED, text: "no answer" };
    const { value, round: at } = answers.get(id);
    const text = clipped(show(value), 200) + (at < round ? ` (round ${at})` : "");
    return { colour: classOf(value).colour, text, carried: at < round };
  };
  return { classes, markOf };
}

/**
 * Returns the `classes`, each with a `label` and a `colour`, which hold for every round, and
 * `classOf`, which gives an answer's class. Numbers get the shades of a scale.
 */
export function classesOf(question) {
  const counts = new Map(question?.options.map((option) => [option, 0]));
  for (const { value } of question?.answers ?? [])
    if (value !== null) counts.set(String(value), (counts.get(String(value)) ?? 0) + 1);
  let labels = inOrder([...counts.keys()]);
  const scale = allNumbers(labels);
  if (scale && labels.length > SHADES) return bands(labels.map(Number));
  const crowded = !scale && labels.length > TONES;
  if (crowded) labels = labels.sort((a, b) => counts.get(b) - counts.get(a)).slice(0, TONES - 1);
  const classes = labels.map((label, index) => ({
    label,
    colour: scale ? shade(index, labels.length) : tone(index),
  }));
  const others = crowded ? [{ label: "any other", colour: tone(TONES - 1) }] : [];
  return {
    classes: [...classes, ...others],
    classOf: (value) => classes[labels.indexOf(String(value))] ?? others[0],
  };
}

/** Divides the range of some sorted numbers into bands, in the form that `classesOf` has. */
export function bands(sorted) {
  const [low, high] = [sorted[0], sorted.at(-1)];
  const whole = sorted.every(Number.isInteger);
  const step = (whole ? Math.round((high - low) / BANDS) : (high - low) / BANDS) || 1;
  const classes = Array.from({ length: BANDS }, (_, band) => {
    const [from, next] = [low + band * step, low + (band + 1) * step];
    const to = band === BANDS - 1 ? show(high) : whole ? show(next - 1) : `under ${show(next)}`;
    return { label: `${show(from)} to ${to}`, colour: shade(band, BANDS) };
  });
  return {
    classes,
    classOf: (value) => classes[Math.min(BANDS - 1, Math.floor((value - low) / step))],
  };
}
