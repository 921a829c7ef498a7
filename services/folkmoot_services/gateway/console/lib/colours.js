// The palette lives in the style sheet, where each theme has its own.
export const TONES = 10;

export const tone = (index) => `--tone-${index % TONES}`;
export const toned = (index) => ({ "--tone": `var(${tone(index)})` });

/** Canvases cannot use a CSS variable, only its value. */
export const valueOf = (variable) =>
  getComputedStyle(document.documentElement).getPropertyValue(variable).trim();
