"""A service's log: one line a record on standard error, as text or JSON, with run and trace ids."""

import json
import logging
import re
from datetime import UTC, datetime

from opentelemetry import context, trace

from folkmoot.settings import Settings, read_variable
from folkmoot.telemetry.context import RUN_KEY, context_of

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
# The example in an error message stays readable.
_LOGIN = re.compile(r"(?<=://)(?!:password@host)[^/\s]+(?=@)")
_SHORTEST_SECRET = 6


def _secrets_in(settings: Settings) -> list[str]:
    """Return the keys and tokens that the settings hold, or name by their variables."""
    profiles = settings.profiles.values()
    held = [settings.api_key, settings.token, *(profile.api_key for profile in profiles)]
    variables = [
        *(token.token_env for token in settings.tokens.values()),
        *(bot.api_key_env for bot in settings.external.values()),
        *(server.api_key_env for server in settings.mcp.values()),
        *(profile.api_key_env for profile in profiles),
    ]
    secrets = [secret.get_secret_value().strip() for secret in held if secret]
    secrets += [read_variable(name) for name in variables if name]
    return [secret for secret in secrets if len(secret) >= _SHORTEST_SECRET]


class LogFormatter(logging.Formatter):
    """A formatter that masks secrets. A record may name its own `run` and `traceparent`."""

    def __init__(self, settings: Settings, service: str) -> None:
        super().__init__()
        self._service, self._as_json = service, settings.log_format == "json"
        self._secrets = _secrets_in(settings)

    def format(self, record: logging.LogRecord) -> str:
        at = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        traceparent = getattr(record, "traceparent", "")
        span = trace.get_current_span(context_of(traceparent) if traceparent else None)
        line = {
            "at": at.replace("+00:00", "Z"),
            "level": record.levelname.lower(),
            "service": self._service,
            "pid": record.process,
            "message": self._redact(record.getMessage()),
            "run": getattr(record, "run", "") or context.get_value(RUN_KEY),
        }
        if (ids := span.get_span_context()).is_valid:
            line["trace_id"] = trace.format_trace_id(ids.trace_id)
            line["span_id"] = trace.format_span_id(ids.span_id)
        if record.exc_info:
            line["exception"] = self._redact(self.formatException(record.exc_info))
        line = {name: value for name, value in line.items() if value}
        if self._as_json:
            return json.dumps(line)
        level = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        tags = "".join(f" {name}={line[name]}" for name in ("run", "trace_id") if name in line)
        rows = [f"{at[11:19]} {self._service:<10} {level}{line.get('message', '')}{tags}"]
        rows += [f"    {row}" for row in str(line.get("exception", "")).splitlines()]
        return "\n".join(_CONTROL.sub(" ", row) for row in rows)

    def _redact(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return _LOGIN.sub("***", text)


def configure_logs(settings: Settings, service: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(LogFormatter(settings, service))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for package in ("folkmoot", "folkmoot_services"):
        logging.getLogger(package).setLevel(logging.INFO)
