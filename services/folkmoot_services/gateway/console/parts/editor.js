// A text area with line numbers, which marks the line that an error names.
import { html, useRef } from "../lib/ui.js";
import { Failure } from "./basics.js";

const MOST_NUMBERED = 5000;

export function Editor({ text, onInput, error }) {
  const [area, margin] = [useRef(), useRef()];
  const rows = text.split("\n");
  const numbers = rows
    .slice(0, MOST_NUMBERED)
    .map(
      (_, index) => html`<div class=${index + 1 === error?.line ? "wrong" : ""}>${index + 1}</div>`,
    );
  const goToLine = () => {
    const start = rows.slice(0, error.line - 1).reduce((sum, row) => sum + row.length + 1, 0);
    const lineHeight = parseFloat(getComputedStyle(area.current).lineHeight);
    area.current.focus();
    area.current.setSelectionRange(start, start + (rows[error.line - 1]?.length ?? 0));
    area.current.scrollTop = (error.line - 5) * lineHeight;
  };
  return html`
    <div class="editor code">
      <div class="margin" aria-hidden="true"><div ref=${margin}>${numbers}</div></div>
      <textarea
        ref=${area}
        aria-label="Scenario"
        aria-invalid=${Boolean(error)}
        placeholder="Paste a scenario, in YAML or JSON."
        wrap="off"
        spellcheck=${false}
        autocapitalize="off"
        value=${text}
        onInput=${(event) => onInput(event.target.value)}
        onScroll=${(event) => (margin.current.style.translate = `0 ${-event.target.scrollTop}px`)}
      ></textarea>
    </div>
    <${Failure} error=${error}>
      ${error?.line && html`<button type="button" onClick=${goToLine}>Go to line ${error.line}</button>`}
    <//>
  `;
}
