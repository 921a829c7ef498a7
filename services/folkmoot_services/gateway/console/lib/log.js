// Follows a run's log. EventSource cannot send a token, so the stream is read with fetch.
import { query } from "./address.js";
import { request } from "./api.js";
import { endOf } from "./events.js";
import { useVisible } from "./hooks.js";
import { useEffect, useRef, useState } from "./ui.js";

const SILENCE_MS = 30_000; // three keep-alives
const REDRAW_MS = 80;

const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));

/** Reads one connection to its end. A frame that was cut off is dropped, and comes again. */
async function read(path, events, signal, report) {
  const silent = new AbortController();
  const watch = () => setTimeout(() => silent.abort(), SILENCE_MS);
  let watchdog = watch();
  try {
    const response = await request(path, {
      headers: { "Last-Event-ID": events.length },
      signal: AbortSignal.any([signal, silent.signal]),
    });
    if (!response.body) return;
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let rest = "";
    for (let chunk; !(chunk = await reader.read()).done;) {
      clearTimeout(watchdog);
      watchdog = watch();
      const lines = chunk.value.split("\n");
      lines[0] = rest + lines[0];
      rest = lines.pop();
      for (const line of lines.filter((each) => each.startsWith("data: "))) {
        const event = JSON.parse(line.slice(6));
        if (event.seq === events.length + 1) events.push(event);
      }
      report(false);
    }
  } finally {
    clearTimeout(watchdog);
  }
}

async function follow(path, events, signal, report) {
  const over = () => signal.aborted || endOf(events);
  for (let delay = 250; !over(); delay = Math.min(delay * 2, 4000)) {
    const before = events.length;
    await read(path, events, signal, report).catch(() => {});
    if (over()) return;
    if (events.length > before) delay = 250;
    report(true);
    await sleep(delay);
  }
}

/** Returns the events so far, and whether the connection is lost. `as` names an agent's view. */
export function useLog(run, as) {
  const events = useRef([]).current;
  const [log, setLog] = useState({ events: [], lost: false });
  // A browser allows six connections to a host, so a hidden tab gives its own back.
  const visible = useVisible();
  useEffect(() => {
    if (!visible) return;
    const leave = new AbortController();
    let redraw, lost;
    const show = () => {
      redraw = null;
      setLog((was) => ({
        events: was.events.length === events.length ? was.events : [...events],
        lost,
      }));
    };
    follow(`runs/${run}/stream${as ? `?${query({ as })}` : ""}`, events, leave.signal, (down) => {
      lost = down;
      redraw ??= setTimeout(show, REDRAW_MS);
    });
    return () => leave.abort();
  }, [run, visible]);
  return log;
}
