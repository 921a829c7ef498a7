"""Lets an agent's model call tools before it replies: by the chat API's `tools`, or by schema."""

import json
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from folkmoot.domain.base import Json, Sampling
from folkmoot.domain.expressions import show
from folkmoot.domain.messages import AgentRequest, WantedCall
from folkmoot.domain.plain_data import check_plain
from folkmoot.domain.questions.answers import object_schema
from folkmoot.domain.seeds import derive
from folkmoot.domain.tool_ledger import describe_call
from folkmoot.domain.tools import CallRecord
from folkmoot.domain.words import abridge
from folkmoot.errors import InputError, suggest
from folkmoot.llm.json_extraction import json_object
from folkmoot.llm.types import AssistantMessage, ChatMessage, Completion, Prompt, ToolMessage
from folkmoot.prompting.calls import Calls, Live
from folkmoot.prompting.style import style_for
from folkmoot.prompting.templates import built_in, render
from folkmoot_services.agent.task import Task
from folkmoot_services.agent.tool_results import results_of

Send = Callable[[str, Task, str, Prompt], Awaitable[Completion]]
"""Sends a step's prompt, for a task, with how to reply. The prompt's messages follow the task."""

_NONE = "no tool"
_RESULTS_SHARE = 0.4
_CHOOSING = Sampling(temperature=0.2, max_tokens=300)


class ToolChoice:
    """The tools of one request. All of its calls together may use `most_tool_calls` of them."""

    def __init__(self, request: AgentRequest, calls: Calls, send: Send) -> None:
        assert request.agent is not None
        self._request, self._calls, self._send = request, calls, send
        self._offered = {offered.tool: offered for offered in request.agent.tools}
        self._specs: dict[str, Json] = {}
        self._has_specs = False
        self._left = request.most_tool_calls
        self._by_schema = style_for(calls.model).one_thing_a_call
        # What this request has called is added as it goes, so that each prompt is as it first was.
        earlier = (r for r in request.tool_calls or () if r.request != request.key and not r.step)
        self._known = list(earlier)

    async def complete(self, step: str, task: Task, how: str, form: Prompt) -> Completion:
        """Return the model's reply, once it has called the tools that it wants."""
        if not self._has_specs:
            self._specs = (await self._calls.act("tools", self._describe)).get("tools", {})
            self._has_specs = True
        if self._specs and self._left and not self._by_schema:
            reply = await self._with_api_tools(step, self._with_results(task), how, form)
            if reply and reply.finish == "no_tools":
                self._by_schema = True
            elif reply:
                return reply
        if self._specs and self._by_schema:
            await self._choose_by_schema(step, task)
        return await self._send(step, self._with_results(task), how, form)

    async def _describe(self, live: Live) -> Json:
        if self._calls.model.is_chance:
            # A prompt that offers tools has no schema, so chance could draw no legal reply to it.
            return {"tools": {}}
        return {"tools": {name: (await live.find_tool(name)).describe() for name in self._offered}}

    def _with_results(self, task: Task) -> Task:
        notes = {describe_call(r.tool, r.args)[:300]: self._outcome(r) for r in self._known}
        return replace(task, notes=task.notes | notes)

    def _outcome(self, record: CallRecord) -> str:
        if record.error is not None:
            return f"Error: {record.error}"
        value = record.result
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        return abridge(text, int(self._request.prompt_tokens * _RESULTS_SHARE))

    async def _with_api_tools(
        self, step: str, task: Task, how: str, form: Prompt
    ) -> Completion | None:
        """Return the first reply that calls no tool, or None once no call is left."""
        names = {_api_name(name): name for name in self._specs}
        tools = tuple({"name": sent, **self._specs[name]} for sent, name in names.items())
        exchange: tuple[ChatMessage, ...] = ()
        while self._left:
            # Many servers cannot hold a reply to a schema and offer tools too.
            prompt = replace(form, messages=exchange, tools=tools, schema=None, prefill="", stop=())
            reply = await self._send(f"{step}+{self._left}", task, how, prompt)
            if not (made := reply.tool_calls[: self._left]):
                return reply
            functions = [call["function"] for call in made]
            asked = [(names.get(f["name"], f["name"]), f["arguments"]) for f in functions]
            records = await self._call(f"{step}+{self._left}", asked)
            results = zip(map(self._outcome, records), (call["id"] for call in made), strict=True)
            exchange += (AssistantMessage(reply.text, made), *(ToolMessage(*r) for r in results))
        return None

    async def _choose_by_schema(self, step: str, task: Task) -> None:
        """Ask which tool is wanted, and then for its arguments, until none is."""
        listed = "\n".join(f"- {name}: {spec['description']}" for name, spec in self._specs.items())
        choice = object_schema({"tool": {"type": "string", "enum": [*self._specs, _NONE]}})
        while self._left:
            at = f"{step}+{self._left}"
            text = _text("choose_tool", task=task.text, tools=listed, none=_NONE)
            chosen = json_object(await self._ask(f"{at} tool", task, text, choice)) or {}
            name = chosen.get("tool")
            if not isinstance(name, str) or name not in self._specs:
                break
            spec = self._specs[name]
            schema = json.dumps(spec["parameters"], ensure_ascii=False)
            text = _text("tool_arguments", tool=name, about=spec["description"], schema=schema)
            arguments = await self._ask(f"{at} arguments", task, text, spec["parameters"])
            known = list(self._known)
            if (await self._call(at, [(name, arguments)]))[0] in known:
                # It has only asked for what it knew already.
                break
        self._left = 0

    async def _ask(self, step: str, task: Task, text: str, schema: Json) -> str:
        sampling = _CHOOSING if style_for(self._calls.model).one_thing_a_call else Sampling()
        form = Prompt((), derive(self._request.seed, step), schema, sampling, purpose="tools")
        asked = self._with_results(replace(task, text=text, refusal=""))
        return (await self._send(step, asked, "", form)).text

    async def _call(self, step: str, asked: Sequence[tuple[str, str]]) -> list[CallRecord]:
        async def check(_: Live) -> Json:
            return {"calls": [self._checked(*each).model_dump() for each in asked]}

        # Journalled, as another version of the validator could word its verdict otherwise.
        wanted = (await self._calls.act(f"check {step}", check))["calls"]
        records = results_of(self._request, [WantedCall(**call) for call in wanted])
        self._left -= len(records)
        self._known += [record for record in records if record not in self._known]
        return records

    def _checked(self, name: str, arguments: str) -> WantedCall:
        if name not in self._specs:
            error = f"You have no tool {name[:80]!r}. {suggest(name, self._specs)}"
            return WantedCall(tool=name[:200], args={}, error=error)
        try:
            if (args := check_plain(json_object(arguments))) is None:
                raise InputError("The arguments must be one JSON object.")
        except InputError as error:
            return WantedCall(tool=name, args={}, error=str(error))
        if fault := _fault_in(args, self._specs[name]["parameters"]):
            return WantedCall(tool=name, args=args, error=fault)
        return WantedCall(tool=name, args=args, approver=self._offered[name].approve)


def _fault_in(args: Json, schema: Json) -> str | None:
    """Return what the model is told of arguments that do not fit the tool's schema."""
    # Few runs need these, and they are slow to import.
    from jsonschema import Draft202012Validator, exceptions
    from referencing import Registry

    try:
        # With an empty registry, a schema's `$ref` can fetch nothing.
        errors = Draft202012Validator(schema, registry=Registry()).iter_errors(args)
        error = exceptions.best_match(errors)
    except Exception:
        # The schema may be of another draft, refer elsewhere, or have a pattern that Python cannot
        # read. The tool is then left to check its own arguments.
        return None
    if error is None:
        return None
    place = ".".join(map(show, error.absolute_path)) or "The arguments"
    return f"{place}: {error.message[:500]}. Correct that, and call it again."


def _api_name(name: str) -> str:
    """The chat API takes no dot in a name."""
    return re.sub(r"[^A-Za-z0-9_-]", "__", name)[-64:]


def _text(name: str, /, **values: str) -> str:
    return render(built_in(__package__, name), values)
