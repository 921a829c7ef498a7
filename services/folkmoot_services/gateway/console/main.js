// The frame of every page, and the choice of view by the address's fragment.
import { address } from "./lib/address.js";
import { adoptLinkedToken, isScoped } from "./lib/api.js";
import { useLoaded, useSignal, useTheme } from "./lib/hooks.js";
import { html, render, useEffect, useErrorBoundary, useRef, useState } from "./lib/ui.js";
import { Empty, Failure, NotLoaded } from "./parts/basics.js";
import { Comparison } from "./views/comparison.js";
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

function View({ page, subject, scoped }) {
  const [error] = useErrorBoundary(reportError);
  if (error)
    return html`<${Failure} error=${{ message: `This page cannot be drawn: ${error}` }} />`;
  if (page === "runs" && subject) return html`<${Run} run=${subject} scoped=${scoped} />`;
  if (page === "compare" && subject) return html`<${Comparison} run=${subject} />`;
  if (Object.hasOwn(PAGES, page)) return html`<${PAGES[page][1]} ...${{ subject, scoped }} />`;
  return html`<${Empty} title="There is no such page"><a href="#/runs">See the runs</a><//>`;
}

/** Finds out what the token may do. `renew` forgets that, for when there is another token. */
function useScope() {
  const [token, setToken] = useState(0);
  const load = async (signal) => ({ token, scoped: await isScoped(signal) });
  const { data, error } = useLoaded(load, { inputs: [token] });
  const scoped = data?.token === token ? data.scoped : undefined;
  return { scoped, error: error?.status === 0 && error, renew: () => setToken(token + 1) };
}

function App() {
  // Each visit makes its view anew, as a view reads its place from the address only once.
  const [{ page, subject, visit }, setRoute] = useState(() => ({ ...address(), visit: 0 }));
  const [locked, setLocked] = useState(false);
  const main = useRef();
  const other = useTheme() === "dark" ? "light" : "dark";
  const { scoped, error, renew } = useScope();
  const unlock = () => {
    setLocked(false);
    renew();
  };
  useSignal("unauthorized", () => setLocked(true));
  useSignal("hashchange", () => {
    if (adoptLinkedToken()) unlock();
    setRoute({ ...address(), visit: visit + 1 });
    main.current.focus({ preventScroll: true });
    scrollTo(0, 0);
  });
  useEffect(() => {
    document.title = `${subject || (PAGES[page]?.[0] ?? "Not found")} · Folkmoot`;
  }, [page, subject]);

  const pages = Object.entries(PAGES).filter(([name]) => !(scoped && name === "system"));
  let content = html`<${View} key=${visit} ...${{ page, subject, scoped }} />`;
  if (scoped === undefined) content = html`<${NotLoaded} error=${error} />`;
  if (locked) content = html`<${Token} onAccepted=${unlock} />`;
  return html`
    <button class="skip" onClick=${() => main.current.focus()}>Skip to the content</button>
    <header class="top">
      <a class="brand" href="#/runs" aria-label="Folkmoot">
        <img src="console/icon.svg" alt="" /><span>Folkmoot</span>
      </a>
      <nav aria-label="Pages">
        ${pages.map(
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
    <main ref=${main} tabindex="-1">${content}</main>
  `;
}

adoptLinkedToken();
render(html`<${App} />`, document.getElementById("app"));
