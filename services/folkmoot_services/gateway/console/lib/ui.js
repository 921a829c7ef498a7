// Templates build elements and never parse their values, so text from anyone stays text.
import htm from "../vendor/htm.js";
import { h } from "../vendor/preact.js";

export const html = htm.bind(h);
export { render } from "../vendor/preact.js";
export * from "../vendor/preact-hooks.js";
