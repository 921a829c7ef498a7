// One run. It is either played from an agent's seat, or observed with all its secrets.
import { address, linkTo, query } from "../lib/address.js";
import { indexed, isPerson } from "../lib/agents.js";
import { get } from "../lib/api.js";
import { useLoaded } from "../lib/hooks.js";
import { html, useEffect } from "../lib/ui.js";
import { Empty, NotLoaded } from "../parts/basics.js";
import { SeatLinks, observerLink } from "../parts/seats.js";
import { Observer } from "./observer.js";
import { Seat } from "./seat.js";

function MissingRun({ error }) {
  if (error?.status !== 404) return html`<${NotLoaded} error=${error} />`;
  return html`
    <${Empty} title="There is no such run">
      <p>It may have been deleted, or have expired.</p>
      <a class="button" href="#/runs">See the runs</a>
    <//>
  `;
}

function Followed({ run, seat, as, scoped }) {
  // An agent's view of the status is read from the whole log, so it is asked for less often.
  const { data: info, error, reload } = useLoaded(`runs/${run}?${query({ as })}`, { every: seat ? 10_000 : 3000 });
  if (!info || error?.status === 404) return html`<${MissingRun} error=${error} />`;
  return html`<${seat ? Seat : Observer} key=${info.started_at} ...${{ info, reload, as, scoped }} />`;
}

/** Returns the seats to choose from: a scoped token's own, or else the people of a live run. */
async function seatsOf(run, scoped, signal) {
  if (scoped) {
    const { events } = await get(`runs/${run}/events?limit=1`, signal);
    return (events[0].scenario.agents ?? []).filter(({ driver }) => driver);
  }
  const { kind, status } = await get(`runs/${run}`, signal);
  if (kind === "society" || status === "ended") return [];
  return (await get(`runs/${run}/agents`, signal)).agents.filter(isPerson);
}

/** Shows nothing of a run with people in it until the reader has chosen a view. */
function Entrance({ run, scoped }) {
  const { data: seats, error } = useLoaded((signal) => seatsOf(run, scoped, signal), { inputs: [] });
  const only = seats?.length === 1 && seats[0].id;
  useEffect(() => {
    if (only) location.replace(linkTo("runs", run, { as: only }));
  }, [only]);
  if (!seats || only) return html`<${MissingRun} error=${error} />`;
  if (!seats.length) return html`<${Followed} run=${run} seat=${scoped} scoped=${scoped} />`;
  return html`
    <${Empty} title="Take a seat">
      <p>Each seat shows only what that agent may know. Send each person the link to theirs.</p>
      <${SeatLinks} run=${run} people=${indexed(seats).agents} />
      ${!scoped && html`<a href=${observerLink(run)}>Observe, and see every secret</a>`}
    <//>
  `;
}

export function Run({ run, scoped }) {
  const { as, view } = address().params;
  if (as) return html`<${Followed} run=${run} seat as=${as} scoped=${scoped} />`;
  if (view === "observer" && !scoped) return html`<${Followed} run=${run} />`;
  return html`<${Entrance} run=${run} scoped=${scoped} />`;
}
