// The agents of a run, each with its place in the list, which gives its colour.
import { useLoaded } from "./hooks.js";
import { useMemo } from "./ui.js";

export const isPerson = ({ driver }) => driver === "human";

export function indexed(listed) {
  const agents = listed?.map((agent, index) => ({ ...agent, index }));
  const byId = new Map(agents?.map((agent) => [agent.id, agent]));
  // A fork can drop an agent whose earlier turns are still in the log.
  return { agents, who: (id) => byId.get(id) ?? { id, name: id, index: 0 } };
}

export function useAgents(run, setup) {
  const { data, error } = useLoaded(setup && `runs/${run}/agents`, { inputs: [setup] });
  return useMemo(() => ({ ...indexed(data?.agents), error }), [data, error]);
}
