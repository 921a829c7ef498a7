// The frame of every page, and the choice of view by the address's fragment.
import { adoptLinkedToken } from "./lib/api.js";
import { useSignal, useTheme } from "./lib/hooks.js";
import { html, render, useEffect, useErrorBoundary, useRef, useState } from "./lib/ui.js";
import { Empty, Failure } from "./parts/basics.js";
import { Reference } from "./views/reference.js";
import { Run } from "./views/run.js";
import { Runs } from "./views/runs.js";
import { Start } from "./views/start.js";
import { System } from "./views/system.js";
import { Token } from "./views/token.js";

const PAGES = {
  runs: ["Runs", Runs],
  new: ["New run", Start],
  system: ["System", System],
  api: ["API", Reference],
};

function route() {
  const [, page, subject] = location.hash.split("/");
  return [page || "runs", subject];
}

function View({ page, subject }) {
  const [error] = useErrorBoundary(reportError);
  if (error)
    return html`<${Failure} error=${{ message: `This page cannot be drawn: ${error}` }} />`;
  if (page === "runs" && subject) return html`<${Run} run=${subject} />`;
  if (Object.hasOwn(PAGES, page)) return html`<${PAGES[page][1]} subject=${subject} />`;
  return html`<${Empty} title="There is no such page"><a href="#/runs">See the runs</a><//>`;
}

function App() {
  const [[page, subject], setRoute] = useState(route);
  const [locked, setLocked] = useState(false);
  const main = useRef();
  const other = useTheme() === "dark" ? "light" : "dark";
  useSignal("unauthorized", () => setLocked(true));
  useSignal("hashchange", () => {
    if (adoptLinkedToken()) setLocked(false);
    setRoute(route());
    main.current.focus({ preventScroll: true });
    scrollTo(0, 0);
  });
  useEffect(() => {
    document.title = `${subject || (PAGES[page]?.[0] ?? "Not found")} · Folkmoot`;
  }, [page, subject]);

  return html`
    <button class="skip" onClick=${() => main.current.focus()}>Skip to the content</button>
    <header class="top">
      <a class="brand" href="#/runs" aria-label="Folkmoot">
        <img src="console/icon.svg" alt="" /><span>Folkmoot</span>
      </a>
      <nav aria-label="Pages">
        ${Object.entries(PAGES).map(
          ([name, [label]]) =>
            html`<a href="#/${name}" aria-current=${name === page && "page"}>${label}</a>`,
        )}
      </nav>
      <button
        class="theme"
        aria-label="Use the ${other} theme"
        title="Use the ${other} theme"
        onClick=${() => dispatchEvent(new Event("themetoggle"))}
      ></button>
    </header>
    <main ref=${main} tabindex="-1">
      ${
        locked
          ? html`<${Token} onAccepted=${() => setLocked(false)} />`
          : html`<${View} key="${page}/${subject}" page=${page} subject=${subject} />`
      }
    </main>
  `;
}

adoptLinkedToken();
render(html`<${App} />`, document.getElementById("app"));
