"""Telling what kind of failure an endpoint's error is."""

import json
import math
import re
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any, Literal

Kind = Literal["outage", "busy", "key", "quota", "missing", "overflow", "filtered", "refused"]

_GENERIC_TYPES = ("error", "invalid_request_error", "server_error", "BadRequestError")
_QUOTA = re.compile(
    r"insufficient.(quota|credit|balance|funds)|credit balance|billing.(hard.limit|not.active)"
    r"|budget.(has been )?exceeded"
)
_KEY = re.compile(r"(invalid|incorrect).api.key|api.key.(not valid|invalid|expired)|valid api key")
_OVERFLOW = re.compile(
    r"context.(length|size|window|limit)|(prompt|input) is too (long|large)"
    r"|maximum (model|prompt) length|too many (input )?tokens|input token count"
    r"|reduce the length|max_new_tokens. must be"
)
_FILTERED = re.compile(r"content.(filter|policy|management)|usage policy|was flagged")
_MODEL = re.compile(
    r"model.not.found|(unknown|invalid|no such) model|not a valid model"
    r"|\bmodel\b.{0,100}(not found|not exist)"
)


class CallError(Exception):
    """One request failed. `status` is 0 if no answer came. `detail` may hold secrets."""

    def __init__(self, status: int, detail: str, retry_after: float | None = None) -> None:
        super().__init__(status)
        self.status, self.detail, self.retry_after = status, detail, retry_after
        self.kind = _kind(status, detail[:4000].lower())


def from_response(status: int, body: bytes, headers: Mapping[str, str], now: float) -> CallError:
    """Return the failure that a response reports. Gateways send some with status 200."""
    try:
        parsed = json.loads(body)
        detail = _complaint(parsed)
    except (ValueError, RecursionError):
        parsed, detail = None, body.decode(errors="replace")
    if status < 300:
        error = parsed.get("error") if isinstance(parsed, dict) else None
        code = error.get("code") if isinstance(error, dict) else None
        if isinstance(code, int) and code >= 400:
            status = code
        elif not error:
            detail = "its reply is not in the form of the OpenAI API"
    return CallError(status, detail, _retry_after(headers, now))


def _kind(status: int, text: str) -> Kind:
    if status == 0:
        return "outage"
    # A rate limit may advertise paid plans, so only its code or a plain statement counts.
    if status == 402 or _QUOTA.search(text):
        return "quota"
    if status == 429:
        return "overflow" if "request too large" in text else "busy"
    if status in (400, 403, 422) and _FILTERED.search(text):
        return "filtered"
    if status == 413 or (status in (400, 422, 500) and _OVERFLOW.search(text)):
        return "overflow"
    if status == 404 or (400 <= status < 500 and _MODEL.search(text)):
        return "missing"
    if status in (401, 403) or (status == 400 and _KEY.search(text)):
        return "key"
    return "outage" if status < 300 or status >= 500 or status in (408, 409, 425) else "refused"


def _complaint(value: Any) -> str:
    """Gather what an error says, leaving out any echo of the request."""
    if isinstance(value, list):
        return " ".join(filter(None, map(_complaint, value)))
    if not isinstance(value, dict):
        return value if isinstance(value, str) else ""
    keys = "error", "message", "detail", "msg", "loc", "metadata", "raw"
    said = _complaint([value.get(key) for key in keys])
    labels = [value.get(key) for key in ("param", "code")]
    if isinstance(kind := value.get("type"), str) and kind not in _GENERIC_TYPES:
        labels.append(kind)
    named = dict.fromkeys(label for label in labels if label and isinstance(label, str))
    return f"{said} ({', '.join(named)})" if named else said


def _retry_after(headers: Mapping[str, str], now: float) -> float | None:
    try:
        if milliseconds := headers.get("retry-after-ms"):
            seconds = float(milliseconds) / 1000
        elif (value := headers.get("retry-after", "")).endswith("GMT"):
            seconds = parsedate_to_datetime(value).timestamp() - now
        else:
            seconds = float(value)
    except (ValueError, OverflowError):
        return None
    return max(seconds, 0) if math.isfinite(seconds) else None
