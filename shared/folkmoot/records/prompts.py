"""Every model call of a run as it was sent. The prompts are derived again by a replay."""

from collections.abc import Callable
from contextlib import suppress

from folkmoot.deployment.deployment import Deployment
from folkmoot.domain.base import Frozen, Json
from folkmoot.domain.participants import find_agent_id, names_by_id
from folkmoot.llm.request_builder import chat_messages
from folkmoot.llm.types import Prompt
from folkmoot.records.recorded_calls import is_reworded
from folkmoot.records.replay import DivergenceError, Replayer


class ModelCall(Frozen):
    """One call: what the endpoint received, and what it replied."""

    run: str
    step: str
    """Its place in the run's journal, as in the `export.reply` lines of an export."""
    agent: str | None
    """None for the oracle, a judge or a synthesis."""
    purpose: str
    messages: list[Json] | None
    """None if this release cannot derive them."""
    reply: str
    """As the model wrote it, with any reasoning."""
    fault: str | None = None
    """Why the endpoint gave no usable reply, if it did not."""
    left_out: tuple[str, ...] = ()
    """The parts that were cut to make the prompt fit."""
    letters: dict[str, float] | None = None
    """With `elicit: logprobs`, the probability of each legal letter."""
    tool_calls: list[Json] | None = None
    """The tools that the reply called, as the endpoint gave them."""
    shared: bool = False
    """The reply is that of an identical request, so this one was not sent."""
    reworded: bool = False
    """The messages fail the recorded hash, so they are not quite the ones that were sent."""


async def each_call(
    deployment: Deployment, run: str, agent: str | None, on_call: Callable[[ModelCall], None]
) -> None:
    """Give `on_call` the calls of a run and its children, in the order of the log."""
    await deployment.runs.meta(run)
    if agent is not None:
        agents = await deployment.runs.participants(run)
        agent = find_agent_id(agent, names_by_id(agents), run)
    played: set[str] = set()

    def take(of_run: str, step: str, entry: Json, prompt: Prompt | None) -> None:
        played.add(of_run)
        was_sent = "text" in entry and entry.get("finish") != "no_tools"
        if was_sent and agent in (None, entry.get("agent")):
            on_call(_call(of_run, step, entry, prompt))

    replayer = Replayer(deployment.runs, deployment.settings, on_call=take)
    # What follows a divergence is listed all the same, without its messages.
    for each in (run, *await deployment.runs.children(run)):
        if each not in played:
            with suppress(DivergenceError):
                await replayer.replay(each)


async def calls_of(deployment: Deployment, run: str, agent: str | None) -> list[ModelCall]:
    calls: list[ModelCall] = []
    await each_call(deployment, run, agent, calls.append)
    return calls


def _call(run: str, step: str, entry: Json, prompt: Prompt | None) -> ModelCall:
    return ModelCall(
        run=run,
        step=step,
        agent=entry.get("agent"),
        purpose=entry.get("purpose", ""),
        messages=entry.get("messages") if prompt is None else _as_sent(entry, prompt),
        reply=entry.get("raw", entry["text"]),
        fault=entry.get("fault"),
        left_out=entry.get("left_out", ()),
        letters=entry.get("letters"),
        tool_calls=entry.get("tool_calls"),
        shared=entry.get("shared", False),
        reworded="messages" not in entry and (prompt is None or is_reworded(entry, prompt)),
    )


def _as_sent(entry: Json, prompt: Prompt) -> list[Json]:
    dropped = set(entry.get("without", ()))
    # The first release did not note `without`, but a reply that was prefilled starts that way.
    if entry["text"] and not entry["text"].startswith(prompt.prefill):
        dropped.add("prefill")
    return chat_messages(prompt, frozenset(dropped))
