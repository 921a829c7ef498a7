"""Finding what an endpoint refused in a request, and whether it would refuse it in any other."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from folkmoot.domain.base import Json
from folkmoot.llm import logprobs
from folkmoot.llm.faults import CallError
from folkmoot.llm.request_builder import BOUNDS, SAMPLING, Features
from folkmoot.llm.thinking import EFFORTS

ABOUT_FORMAT = re.compile(r"response.?format|schema|json.?(object|mode)|grammar|structured output")

_OPTIONAL = (*SAMPLING, "seed", "stop", "max_tokens", "max_completion_tokens")
_PENALTIES = ("presence_penalty", "frequency_penalty")
_FORMATS = ("bounds", "json_schema", "json_object")
_ABOUT_SYSTEM = re.compile(
    r"system.{0,40}(role|message|prompt|instruction)|role.{0,60}system|developer instruction"
    r"|roles must alternate|only user and assistant"
)
_ABOUT_TOOLS = re.compile(r"\btool|function.?call")
_ABOUT_THINKING = re.compile(r"reasoning|thinking|effort")
_ABOUT_SIZE = re.compile(r"too large|at most|less than|maximum (value|allowed)")
_ABOUT_BOUNDS = re.compile("|".join(sorted(BOUNDS)).lower())
_REFUSED_BY_TEMPLATE = re.compile(r"support|alternate|grammar|conver|implement")
_INABILITY = re.compile(
    r"support|implement|not (enabled|available|permitted|allowed)|unavailable|deprecated"
    r"|unknown (name|field|param|variant|argument)|unrecognized|unexpected keyword"
    r"|alternate|only user and assistant|type.? must be|input should be .text"
)
_ABOUT_ONE_VALUE = re.compile(r"\bboth\b|together|between|range|more than|at most|whitespace")
_INSIDE_SCHEMA = re.compile(
    r"invalid (json.)?schema|(this|the|your|provided) (json )?schema|schema (contains|has|uses)"
    r"|propert|enum|literal|keyword|feature|pattern|null|union|(any|one|all)of|\$ref|array|nest"
    r"|too (many|large|long|complex)|character|grammar|conver"
)


class Fallback(NamedTuple):
    """A feature to drop. It is `lasting` if the endpoint plainly cannot take it at all."""

    feature: str
    lasting: bool


def next_fallback(
    error: CallError, dropped: Features, build: Callable[[Features], Json]
) -> Fallback | None:
    """Return what to drop next, or None if no plainer request from `build` would help."""
    sent = build(dropped)
    for fallback in _suspects(error.status, error.complaint):
        if build(dropped | {fallback.feature}) != sent:
            return fallback
    return None


def refusal_of_tools(error: CallError) -> Fallback | None:
    """Tell whether an error is about the request's tools. Servers use many statuses for that."""
    complaint = error.complaint
    is_refusal = error.status in (400, 403, 404, 422, 500, 501)
    if not is_refusal or error.kind in ("generation", "overflow", "filtered"):
        return None
    if not _ABOUT_TOOLS.search(complaint):
        return None
    is_unable = _INABILITY.search(complaint) or "requires" in complaint
    return Fallback("tools", bool(is_unable) and not _INSIDE_SCHEMA.search(complaint))


def _suspects(status: int, complaint: str) -> Iterator[Fallback]:
    """Yield the features that a complaint may be about, the likeliest first."""
    # llama.cpp reports what its chat template or its grammar refuses as a 500.
    by_template = status in (500, 501) and _REFUSED_BY_TEMPLATE.search(complaint)
    if status not in (400, 422) and not by_template:
        return
    if logprobs.NAMED.search(complaint):
        yield Fallback("many_logprobs", True)
        return
    unable = bool(_INABILITY.search(complaint))
    if _ABOUT_SYSTEM.search(complaint):
        yield Fallback("system", unable)
    if "enable_thinking" in complaint:
        yield Fallback("enable_thinking", True)
    if ABOUT_FORMAT.search(complaint):
        yield from _suspect_formats(complaint, unable)
    if not by_template:
        yield from _suspect_parameters(complaint, unable)


def _suspect_formats(complaint: str, unable: bool) -> Iterator[Fallback]:
    """Yield ever plainer forms of reply. A fault in one schema says nothing about the next."""
    about_bounds = bool(_ABOUT_BOUNDS.search(complaint))
    yield Fallback("bounds", unable and about_bounds)
    lasting = unable and not about_bounds and not _INSIDE_SCHEMA.search(complaint)
    yield Fallback("json_schema", lasting)
    yield Fallback("json_object", lasting)


def _suspect_parameters(complaint: str, unable: bool) -> Iterator[Fallback]:
    if "prefill" in complaint:
        yield Fallback("prefill", unable)
    if named := _named_settings(complaint):
        if _ABOUT_SIZE.search(complaint) and any(name.startswith("max_") for name in named):
            # A limit that is too high is not mended by having none.
            return
        lasting = unable and not _ABOUT_ONE_VALUE.search(complaint)
        yield from (Fallback(name, lasting) for name in named)
    if _ABOUT_THINKING.search(complaint):
        yield from (Fallback(name, True) for name in EFFORTS)
    if not named:
        # Some servers do not say what they dislike; these are the likeliest.
        yield from (Fallback(name, False) for name in ("reasoning_effort", *_FORMATS))


def _named_settings(complaint: str) -> tuple[str, ...]:
    named = tuple(name for name in _OPTIONAL if re.search(rf"\b(random_)?{name}\b", complaint))
    if not named and "penalt" in complaint:
        return _PENALTIES
    return named
