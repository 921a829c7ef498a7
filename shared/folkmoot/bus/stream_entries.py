"""How messages are written on streams: flat text fields, readable with redis-cli."""

import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import AnyStr

from pydantic import ValidationError
from pydantic_core import from_json

from folkmoot.bus.keys import Keys
from folkmoot.bus.names import RUN_ID
from folkmoot.domain.messages import Delegate, ExternalReply, Message, ModelRequest, Request

MAX_EXTERNAL_REPLY = 100_000

Envelope = list[str]
"""A stream's name, then the entry's names and values in turn."""


class MalformedMessageError(Exception):
    """An entry can never be understood, so trying it again is pointless."""


@dataclass
class Delivery:
    """An entry of a stream, as one consumer received it."""

    stream: str
    id: str
    fields: dict[bytes, bytes]
    penalty: int = 0
    """The points that earlier deliveries have cost this entry. `retries.py` counts them."""

    @property
    def redelivered(self) -> bool:
        return self.penalty > 0

    @property
    def bulk(self) -> bool:
        return self.stream.endswith(":bulk")

    @property
    def traceparent(self) -> str:
        return self.text(b"traceparent")

    @property
    def instance(self) -> str:
        """On a request: what tells its run from a removed run of the same name."""
        return self.text(b"born")

    @property
    def input(self) -> tuple[str, str]:
        """The entry, as the scripts refer to it."""
        return self.stream, self.id

    def text(self, name: bytes) -> str:
        return self.fields.get(name, b"").decode(errors="replace")

    @cached_property
    def run(self) -> str:
        """The run that it is for, or empty if it names none."""
        run = self.text(b"run")
        return run if RUN_ID.fullmatch(run) else ""

    def message(self) -> Message:
        if self.run and b"type" not in self.fields and b"key" in self.fields:
            return self._external_reply()
        kind = Message.by_tag.get(self.text(b"type"))
        if kind is None or not self.run:
            raise MalformedMessageError("The entry lacks a known `type` or a valid `run`.")
        try:
            message = kind.model_validate_json(self.fields.get(b"message", b""))
        except ValidationError as error:
            fault = error.errors(include_input=False)[0]
            raise MalformedMessageError(
                f"This is no {kind.tag}: {fault['loc']} {fault['msg']}"
            ) from None
        if message.run != self.run:
            raise MalformedMessageError("The entry and its message name different runs.")
        return message

    def _external_reply(self) -> ExternalReply:
        run, key, raw = self.run, self.text(b"key"), self.fields.get(b"reply", b"")
        if error := self.text(b"error"):
            return ExternalReply(run=run, key=key, fault=f"The program failed: {error[:500]}")
        if len(raw) > MAX_EXTERNAL_REPLY:
            fault = f"The reply is longer than {MAX_EXTERNAL_REPLY:,} bytes."
            return ExternalReply(run=run, key=key, fault=fault)
        try:
            return ExternalReply(run=run, key=key, value=from_json(raw, allow_inf_nan=False))
        except ValueError:
            return ExternalReply(run=run, key=key, fault="The field `reply` must hold JSON.")


def flat(values: dict[str, str]) -> list[str]:
    """Return names and values in turn, as Redis takes them."""
    return [text for pair in values.items() for text in pair]


def pairs(names_and_values: Sequence[AnyStr]) -> Iterator[tuple[AnyStr, AnyStr]]:
    """Return each name with its value, from a list that has them in turn."""
    return zip(names_and_values[::2], names_and_values[1::2], strict=True)


def fields_of(message: Message, traceparent: str = "") -> list[str]:
    """Return the names and values of a message's entry, in turn."""
    body = message.model_dump_json(exclude_defaults=True)
    fields = ["type", message.tag, "run", message.run, "message", body]
    return [*fields, "traceparent", traceparent] if traceparent else fields


class Envelopes:
    """A maker of envelopes: messages with their streams, for a commit or a reply to send."""

    def __init__(self, keys: Keys) -> None:
        self._keys = keys
        self.bots: Collection[str] = ()
        """The external programs that agent workers call, rather than leave requests for."""

    def to_service(self, service: str, message: Message, traceparent: str = "") -> Envelope:
        return [self._keys.queue(service), *fields_of(message, traceparent)]

    def for_request(
        self, request: Request, traceparent: str, *, instance: str, bulk: bool
    ) -> Envelope:
        """Address a request to whoever does its work."""
        keys = self._keys
        if isinstance(request, Delegate) and request.program in self.bots:
            return [keys.queue("agent", bulk), *fields_of(request, traceparent), "born", instance]
        if isinstance(request, Delegate):
            body = json.dumps(request.body, ensure_ascii=False)
            return [
                keys.external(request.program),
                *("run", request.run, "key", request.key),
                *("reply_to", keys.queue(request.reply_to)),
                *("request", body, "traceparent", traceparent),
            ]
        envelope = [keys.queue(request.service, bulk), *fields_of(request, traceparent)]
        return [*envelope, "born", instance] if isinstance(request, ModelRequest) else envelope
