"""Telling what kind of failure an endpoint's error is."""

import json
import math
import re
import time
from collections.abc import Container, Mapping
from email.utils import parsedate_to_datetime
from typing import Any, Literal

Kind = Literal[
    "outage",
    "interrupted",  # The provider broke off in mid-reply.
    "busy",
    "key",
    "quota",
    "missing",
    "overflow",
    "filtered",
    "output_limit",  # The token limit was reached with nothing to show, as by thinking.
    "generation",  # The provider rejected what its own model wrote.
    "too_large",  # The reply was not read to its end.
    "refused",
]

_GENERIC_TYPES = ("error", "invalid_request_error", "server_error", "BadRequestError")
_QUOTA = re.compile(
    r"insufficient.(quota|credit|balance|funds)|credit balance|billing.(hard.limit|not.active)"
    r"|budget.(has been )?exceeded|spend(ing)?.(limit|cap)|reached your .{0,30}usage limit"
)
_KEY = re.compile(r"(invalid|incorrect).api.key|api.key.(not valid|invalid|expired)|valid api key")
_OVERFLOW = re.compile(
    r"context.(length|size|window|limit)|(prompt|input) is too (long|large)"
    r"|maximum (model|prompt) length|too many (input )?tokens|input token count"
    r"|reduce the length|max_new_tokens. must be|range of (input|prompt) length"
    r"|(input|prompt).(length|tokens?).{0,30}(exceed|too long|(should|must) be)"
)
_FILTERED = re.compile(
    r"content.(filter|policy|management|moderation|exists.risk)|usage policy|was flagged"
    r"|(inappropriate|prohibited|sensitive|unsafe).content|data.?inspection.?failed"
    r"|safety (system|filter|reason)"
)
_OUTPUT_LIMIT = re.compile(r"(output limit|max.(completion.|output.)?tokens) (was )?reached")
_GENERATION = re.compile(r"(json.validate|tool.use|output.parse).failed|failed.generation")
_MODEL = re.compile(
    r"model.not.found|(unknown|invalid|no such) model|not a valid model"
    r"|\bmodel\b.{0,100}(not found|not exist)"
)
_TOLD_BY_TEXT: tuple[tuple[Kind, Container[int], re.Pattern[str]], ...] = (
    ("filtered", (200, 400, 403, 422, 451), _FILTERED),
    ("output_limit", (400, 422), _OUTPUT_LIMIT),
    ("generation", (400, 422), _GENERATION),
    ("overflow", (400, 422, 500), _OVERFLOW),
    ("missing", range(400, 500), _MODEL),
    ("key", (400,), _KEY),
)
"""A kind, the statuses that it comes with, and its wording. The first that fits counts."""
_TOLD_BY_STATUS: dict[int, Kind] = {401: "key", 403: "key", 404: "missing"}
_PASSING = (408, 409, 425)
"""The client errors that are worth another try."""


class CallError(Exception):
    """One request failed. `status` is 0 if no answer came. `detail` may hold secrets."""

    def __init__(self, status: int, detail: str, retry_after: float | None = None) -> None:
        super().__init__(status)
        self.status, self.detail, self.retry_after = status, detail, retry_after
        self.kind = _kind(status, self.complaint, retry_after is not None)

    @property
    def complaint(self) -> str:
        """The start of `detail` in lower case, for patterns to search."""
        return self.detail[:4000].lower()

    def __reduce__(self) -> tuple[Any, ...]:
        """Let a sender process hand the error to its job."""
        return type(self), (self.status, self.detail, self.retry_after), vars(self)


def from_response(status: int, body: bytes, headers: Mapping[str, str]) -> CallError:
    """Return the failure that a response reports. Gateways send some with status 200."""
    try:
        parsed = json.loads(body)
        detail = _complaint(parsed)
    except (ValueError, RecursionError):
        parsed, detail = None, body.decode(errors="replace")
    if status < 300:
        error = parsed.get("error") if isinstance(parsed, dict) else None
        status = _status_in(error) or status
        if not error:
            detail = "its reply is not in the form of the OpenAI API"
    return CallError(status, detail, _retry_after(headers))


def from_choice(error: Any, finish_reason: str) -> CallError:
    """Return the failure of a reply that had begun, and so came with status 200."""
    detail = _complaint(error) or f"finish_reason is {finish_reason}"
    failure = CallError(_status_in(error) or 200, detail)
    if failure.kind in ("outage", "refused"):
        failure.kind = "interrupted"
    return failure


def too_large(detail: str) -> CallError:
    """Return the failure of a reply that was over the limit on size."""
    failure = CallError(200, detail)
    failure.kind = "too_large"
    return failure


def _status_in(error: Any) -> int | None:
    code = error.get("code") if isinstance(error, dict) else None
    return code if isinstance(code, int) and code >= 400 else None


def _kind(status: int, text: str, told_to_wait: bool) -> Kind:
    if status == 0:
        return "outage"
    # A rate limit may advertise paid plans, so only its code or a plain statement counts.
    if (status == 402 or _QUOTA.search(text)) and not (told_to_wait and status in (402, 429)):
        return "quota"
    if status in (402, 429):
        return "overflow" if "request too large" in text else "busy"
    if status == 413:
        return "overflow"
    for kind, statuses, wording in _TOLD_BY_TEXT:
        if status in statuses and wording.search(text):
            return kind
    if status < 300 or status >= 500 or status in _PASSING:
        return "outage"
    return _TOLD_BY_STATUS.get(status, "refused")


def _complaint(value: Any) -> str:
    """Gather what an error says, leaving out any echo of the request."""
    if isinstance(value, list):
        return " ".join(filter(None, map(_complaint, value)))
    if not isinstance(value, dict):
        return value if isinstance(value, str) else ""
    keys = "error", "message", "detail", "msg", "loc", "metadata", "raw", "details"
    said = _complaint([value.get(key) for key in keys])
    labels = [value.get(key) for key in ("param", "code", "error_code")]
    # Groq puts the model's own words here, or else the reason that there are none.
    if limit := _OUTPUT_LIMIT.match(str(value.get("failed_generation"))):
        labels.append(limit[0])
    if isinstance(kind := value.get("type"), str) and kind not in _GENERIC_TYPES:
        labels.append(kind)
    named = dict.fromkeys(label for label in labels if label and isinstance(label, str))
    return f"{said} ({', '.join(named)})" if named else said


def _retry_after(headers: Mapping[str, str]) -> float | None:
    try:
        if milliseconds := headers.get("retry-after-ms"):
            seconds = float(milliseconds) / 1000
        elif (value := headers.get("retry-after", "")).endswith("GMT"):
            seconds = parsedate_to_datetime(value).timestamp() - time.time()
        else:
            seconds = float(value)
    except (ValueError, OverflowError):
        return None
    return max(seconds, 0) if math.isfinite(seconds) else None
