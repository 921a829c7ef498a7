// A run as its experimenter sees it, with every secret.
import { linkTo } from "../lib/address.js";
import { isPerson, useAgents } from "../lib/agents.js";
import { endOf, setupOf } from "../lib/events.js";
import { useLog } from "../lib/log.js";
import { html, useState } from "../lib/ui.js";
import { Failure, Loading } from "../parts/basics.js";
import { ForkDialog, keptBy } from "../parts/fork.js";
import { Frame } from "../parts/frame.js";
import { SeatLinks, observerLink } from "../parts/seats.js";
import { LostCalls } from "../parts/tools.js";
import { Conversation } from "./conversation.js";
import { Panel } from "./panel.js";
import { Society } from "./society.js";

const KINDS = { conversation: Conversation, panel: Panel, society: Society };
const MOST_SEATS = 50;

const Origin = ({ info: { run, kind, changes }, setup, events }) => html`
  <section class="banner" aria-label="Fork">
    <p>
      A fork of <a href=${observerLink(setup.source)}>${setup.source}</a>, which keeps ${keptBy(kind, events, setup.seq - 1)}.
      ${" "}${changes.length > 0 && html`Changed: <b dir="auto">${changes.join("; ")}</b>.`}
    </p>
    <a class="button" href=${linkTo("compare", setup.source, { with: run })}>Compare the two</a>
  </section>
`;

export function Observer({ info, reload }) {
  const { events, lost } = useLog(info.run);
  const [fork, setFork] = useState(null);
  const setup = setupOf(events);
  const { agents, who, error } = useAgents(info.run, setup);
  const ended = endOf(events);
  const live = !ended && info.status !== "ended";
  const people = agents?.filter(isPerson).slice(0, MOST_SEATS) ?? [];
  const shared = { info, events, agents, who, live, ended, scenario: setup?.scenario };
  const onFork = (at, suggested) => setFork({ at, suggested });
  return html`
    <${Frame} ...${{ info, events, lost, live, reload }} />
    ${live && html`<${LostCalls} info=${info} events=${events} />`}
    ${setup?.source && !info.parent && html`<${Origin} ...${{ info, setup, events }} />`}
    ${
      people.length > 0 &&
      html`<section class="banner" aria-label="Seats">
        <p>You are observing, and see what the players do not.</p>
        <${SeatLinks} run=${info.run} people=${people} />
      </section>`
    }
    <${Failure} error=${error} />
    ${agents?.length > 0 && html`<${KINDS[info.kind]} ...${shared} onFork=${!info.parent && onFork} />`}
    ${!agents && !error && html`<${Loading} />`}
    ${fork && html`<${ForkDialog} ...${{ info, events }} ...${fork} onClose=${() => setFork(null)} />`}
  `;
}
