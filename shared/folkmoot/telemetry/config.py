"""What the OTEL_ variables ask for: which exporters, and where traces can be looked at."""

import os
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from folkmoot.settings import Settings, read_dotenv

_OTLP_PORTS = (4317, 4318)
_JAEGER_PORT = 16686


def _adopt_dotenv() -> None:
    """Copy the OTEL_ variables of `.env` into the environment, where the SDK reads them."""
    if Path(".env").is_file():
        for name, value in read_dotenv().items():
            if name.startswith("OTEL_") and value:
                os.environ.setdefault(name, value)


def otlp_setting(name: str) -> str:
    """Return an option of the OTLP exporter: the one for traces, or else the general one."""
    env = os.environ
    return env.get(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or env.get(f"OTEL_EXPORTER_OTLP_{name}", "")


def exporter_names() -> list[str]:
    """Return the exporters that the standard variables ask for. Unasked, there is none."""
    _adopt_dotenv()
    if os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true":
        return []
    default = "otlp" if otlp_setting("ENDPOINT") else "none"
    names = os.environ.get("OTEL_TRACES_EXPORTER") or default
    return [name for name in names.lower().replace(",", " ").split() if name != "none"]


def trace_template(settings: Settings) -> str | None:
    """Return a trace's address with `{trace_id}` in it: as set, or else Jaeger's likely one."""
    if url := settings.trace_url:
        if "{trace_id}" in url:
            return url
        return url.rstrip("/").removesuffix("/trace") + "/trace/{trace_id}"
    if "otlp" in exporter_names():
        with suppress(ValueError):
            collector = urlsplit(otlp_setting("ENDPOINT") or "http://localhost:4318")
            if collector.port in _OTLP_PORTS:
                host = collector.netloc.rpartition("@")[2].rpartition(":")[0]
                return f"http://{host}:{_JAEGER_PORT}/trace/{{trace_id}}"
    return None
