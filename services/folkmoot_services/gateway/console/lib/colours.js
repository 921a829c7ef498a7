// The palette lives in the style sheet, where each theme has its own.
export const TONES = 10;
export const SHADES = 11;

export const tone = (index) => `--tone-${index % TONES}`;
export const toned = (index) => ({ "--tone": `var(${tone(index)})` });

/** The colour of step `index` of `count` on a scale. */
export const shade = (index, count) =>
  `--shade-${Math.round(((SHADES - 1) * index) / Math.max(count - 1, 1))}`;

/** Canvases cannot use a CSS variable, only its value. */
export const valueOf = (variable) =>
  getComputedStyle(document.documentElement).getPropertyValue(variable).trim();
