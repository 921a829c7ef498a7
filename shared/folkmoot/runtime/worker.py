"""Wires a worker to the bus, with a journal so that no model call is paid for twice."""

import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from opentelemetry.trace import Span

from folkmoot.bus.stream_entries import Delivery, MalformedMessageError
from folkmoot.bus.work import JournalConflict, SharedReply, WorkItem, WorkWithdrawn
from folkmoot.domain.adjustments import BY_CHANCE
from folkmoot.domain.base import Json
from folkmoot.domain.messages import ModelRequest, Request
from folkmoot.errors import DependencyError
from folkmoot.llm.types import Completion, ContextOverflowError, Embedded, ModelInfo, Prompt
from folkmoot.plugins.tools import Tool
from folkmoot.prompting.calls import Live, Work
from folkmoot.prompting.journal_entries import (
    adjustments_of,
    completion_of,
    entry_of,
    saved_entry,
    share_name,
    shareable,
)
from folkmoot.runtime.model_calls import call_model
from folkmoot.runtime.service_host import ServiceHost
from folkmoot.telemetry import names


class Worker:
    """A service's handler of requests. `work` has the function for each type."""

    def __init__(
        self, host: ServiceHost, service: str, work: dict[type[ModelRequest], Work]
    ) -> None:
        self._host, self._service, self._work = host, service, work

    async def handle(self, delivery: Delivery) -> None:
        """Do a request's work and send the result. After a conflict, the journal's steps count."""
        request = delivery.message()
        if not isinstance(request, ModelRequest) or type(request) not in self._work:
            raise MalformedMessageError(
                f"The {self._service} service has no use for {request.tag}."
            )
        tracing = self._host.tracing
        with (
            tracing.continue_trace(self._service, request.run, delivery.traceparent),
            tracing.span(request.tag.lower()) as span,
            suppress(WorkWithdrawn),
        ):
            span.set_attributes({names.RUN: request.run, names.REDELIVERED: delivery.redelivered})
            while True:
                with suppress(JournalConflict):
                    return await self._serve(delivery, request, span)

    async def _serve(self, delivery: Delivery, request: ModelRequest, span: Span) -> None:
        host = self._host
        item = WorkItem(host.bus, delivery, request, host.id, host.settings.lease_seconds)
        calls = _JournalledCalls(host, item, request, delivery.bulk)
        try:
            result = await self._work[type(request)](request, calls)
        except DependencyError as error:
            host.tracing.fail(span, str(error))
            if await item.pause_and_hold(str(error), error.reason):
                host.note_pause(request.root, str(error))
            return
        except Exception:
            await item.record()
            raise
        if isinstance(result, Request):
            envelope = host.bus.envelopes.for_request(
                result, delivery.traceparent, instance=delivery.instance, bulk=delivery.bulk
            )
        else:
            envelope = host.bus.envelopes.to_service(request.reply_to, result, delivery.traceparent)
        await item.reply(envelope)


class _JournalledCalls:
    """The model calls of one request. Each is looked up in the journal before it is paid for."""

    def __init__(
        self, host: ServiceHost, item: WorkItem, request: ModelRequest, bulk: bool
    ) -> None:
        self._host, self._item, self._request, self._bulk = host, item, request, bulk

    @property
    def model(self) -> ModelInfo:
        return self._host.models.info(self._request.model)

    async def _recheck(self, step: str | None = None) -> None:
        """Wait until a call may start. Start over if another delivery has journalled the step."""
        if await self._item.admit(step) is not None:
            raise JournalConflict

    async def complete(self, step: str, prompt: Prompt) -> Completion:
        share = share_name(self._request, prompt, self.model)
        known = await self._item.admit(step, share)
        if isinstance(known, SharedReply):
            known = saved_entry(self._request, prompt, known)
            self._item.stage_entry(step, known)
            for adjustment in adjustments_of(prompt, completion_of(known)):
                self.count(adjustment)
        return completion_of(known or await self._pay_for(step, prompt, share))

    async def _pay_for(self, step: str, prompt: Prompt, share: str | None) -> Json:
        """Call the model, and return the journal's entry."""
        request, model = self._request, self.model
        prompt = replace(prompt, bulk=True) if self._bulk else prompt
        reply = None
        with suppress(ContextOverflowError):
            reply = await call_model(
                self._host, request, step, prompt, partial(self._recheck, step)
            )
        entry = entry_of(request, prompt, reply, model)
        self._item.stage_entry(step, entry)
        if share:
            self._item.stage_share(share, shareable(entry))
        for adjustment in adjustments_of(prompt, reply) if reply else ():
            self.count(adjustment)
        if model.is_chance:
            self.count(BY_CHANCE)
        return entry

    async def store(self) -> None:
        await self._item.flush()

    def count(self, adjustment: str) -> None:
        self._item.stage_adjustment(adjustment)

    async def once(self, step: str, produce: Callable[[], Awaitable[Any]]) -> Any:
        if (known := await self._item.admit(step)) is None:
            with self._host.tracing.span(step):
                known = {"result": await produce()}
            await self.store()
            self._item.stage_entry(step, known)
        return json.loads(json.dumps(known["result"]))

    async def act(self, step: str, produce: Callable[[Live], Awaitable[Json]]) -> Json:
        outcome: Json = await self.once(step, partial(produce, self))
        return outcome

    async def find_tool(self, name: str) -> Tool:
        return await self._host.toolbox.find(name)

    async def start_once(self, step: str) -> bool:
        return await self._item.start_once(step)

    async def journalled(self, step: str) -> Json | None:
        return await self._item.admit(step)

    async def embed(self, texts: list[str]) -> Embedded:
        await self._recheck()
        model = self._host.settings.embedding_model
        with self._host.tracing.span(f"embeddings {model}"):
            embedded = await self._host.models.embed(texts, self._recheck)
        usage = {"input_tokens": embedded.tokens, "cost": embedded.cost, "model": model}
        self._item.stage_charge(usage, calls=0)
        await self._item.record()
        return embedded
