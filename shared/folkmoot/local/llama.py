"""llama.cpp's OpenAI-compatible server, run in this process."""

import os
import signal
import socket
import sys
import time
from contextlib import closing
from typing import Any, NoReturn

from folkmoot.errors import InputError, UnavailableError
from folkmoot.local.catalogue import ModelFile, changed_default_notice, find_model, require_extra
from folkmoot.local.chat_template import read_architecture, replacement_template
from folkmoot.local.cores import usable_cores
from folkmoot.local.progress import ProgressStep, ProgressView, Report
from folkmoot.settings import Settings

CONTEXT_TOKENS = 8192
PROMPT_CACHE_MIB = 1024
# Generation is bound by memory bandwidth, so that more threads than this only wait for each other.
MOST_THREADS = 8


def serve(settings: Settings, host: str, port: int) -> NoReturn:
    """Serve the local model until SIGINT or SIGTERM ends the process. Call on the main thread."""
    model = find_model(settings.local_model)
    key = settings.api_key.get_secret_value() if settings.api_key else None
    _check_address(host, port)
    with closing(ProgressView()) as view:
        prepare(model, view.show)
    server = launch(model, host, port, key)
    print(f"{model.name} is at {server.listening_address}/v1", file=sys.stderr, flush=True)
    wait_for_signal()


def prepare(model: ModelFile, report: Report) -> None:
    """Make sure that the server can run here, and only then fetch its model."""
    require_extra()
    model.check()
    _import_server()
    if model.release and not model.present:
        from folkmoot.local.download import fetch

        if notice := changed_default_notice(model):
            report(ProgressStep(notice))
        fetch(model.release, model.path, report)


def launch(model: ModelFile, host: str, port: int, key: str | None) -> Any:
    """Load the model and return its server, which runs for as long as it is referred to."""
    xllamacpp = _import_server()
    params = xllamacpp.CommonParams()
    params.model.path = str(model.path)
    params.model_alias = {model.name}
    if template := replacement_template(read_architecture(model.path)):
        params.chat_template = template
    params.hostnames, params.port = [host], port
    params.api_keys = [key] if key else []
    params.ui = params.endpoint_slots = params.cors_credentials = False
    params.cors_origins, params.cors_origins_explicit = "localhost", True
    params.n_ctx, params.n_parallel = CONTEXT_TOKENS, 1
    threads = min(usable_cores(), MOST_THREADS)
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = threads
    # Speakers take turns in the one slot. With no similarity threshold, every request looks among
    # the saved prompts for its longest prefix instead of settling for the last speaker's.
    params.cache_ram_mib, params.slot_prompt_similarity = PROMPT_CACHE_MIB, 0.0
    params.warmup = False
    try:
        return xllamacpp.Server(params)
    except RuntimeError:
        fix = "Delete it to fetch it again" if model.release else "Use another GGUF file"
        raise InputError(
            f"llama.cpp could not load {model.path}: it is damaged, of an unknown kind, "
            f"or too large for this machine's memory. {fix}."
        ) from None


def wait_for_signal() -> NoReturn:
    # The server has nothing to save, and its own shutdown waits for the reply in progress.
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda *_: os._exit(0))
    while True:
        time.sleep(0.5)


def _import_server() -> Any:
    # OpenMP reads this as it loads. Its default, spinning, is many times slower on busy cores.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    try:
        import xllamacpp
    except ImportError as error:
        fix = (
            "Install it: `sudo apt-get install libgomp1`, or `sudo dnf install libgomp`."
            if "libgomp" in str(error)
            else "Reinstall `folkmoot[local]`, or set OPENAI_BASE_URL to another server."
        )
        raise UnavailableError(f"llama.cpp cannot be loaded: {error}. {fix}") from None
    return xllamacpp


def _check_address(host: str, port: int) -> None:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, port), family=family).close()
    except (OSError, OverflowError) as error:
        raise UnavailableError(
            f"The model cannot listen on {host}:{port}: {error}. Choose another host or port."
        ) from None
