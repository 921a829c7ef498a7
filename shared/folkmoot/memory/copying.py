"""Replaces `memories: {from: RUN}` with the texts, so that a stored scenario stands alone."""

from typing import Any

from folkmoot.bus.runs import Runs
from folkmoot.domain.base import Json
from folkmoot.errors import InputError, ScenarioError
from folkmoot.files.plain import MAX_CHARACTERS, TOO_BIG
from folkmoot.memory.logs import Logs, Snapshot


async def copy_memories(runs: Runs, document: Json) -> Json:
    """Take a document that has been loaded. One that copies nothing is returned as it is."""
    agents = document.get("agents")
    if not isinstance(agents, list) or not any(map(_source, agents)):
        return document
    logs, copied, size = Logs(runs), [], 0
    snapshots: dict[str, Snapshot] = {}
    for position, agent in enumerate(agents):
        if (run := _source(agent)) is not None:
            place = ("agents", position, "memories")
            try:
                at = snapshots[run] = snapshots.get(run) or await logs.at(run)
                texts = _texts(at, at.agent(str(agent["id"])))
            except InputError as error:
                raise ScenarioError(str(error), place) from None
            if (size := size + sum(map(len, texts))) > MAX_CHARACTERS:
                raise ScenarioError(TOO_BIG, place)
            agent = agent | {"memories": texts}
        copied.append(agent)
    return document | {"agents": copied}


def _source(agent: Any) -> str | None:
    memories = agent.get("memories")
    return str(memories["from"]) or " " if isinstance(memories, dict) else None


def _texts(at: Snapshot, agent: str) -> list[str]:
    texts = [at.origin.text(memory) for memory in at.past(agent).since()]
    if opinion := at.memories.opinions.get(agent):
        texts.append(f"{at.origin.names[agent]} concluded: {opinion}")
    return texts
