"""The operator's word on a side effect whose outcome is unknown."""

import json
from typing import Any

from folkmoot.deployment.deployment import Deployment
from folkmoot.domain.plain_data import check_plain
from folkmoot.domain.tool_ledger import SETTLED, ToolLedger
from folkmoot.domain.words import clean_text
from folkmoot.errors import InputError, suggest
from folkmoot.plugins.plugin import MAX_RESULT

NOT_GIVEN: Any = ...
"""A tool's result may be None, so that cannot mean that there is none."""


async def settle(
    deployment: Deployment,
    run: str,
    key: str,
    *,
    result: Any = NOT_GIVEN,
    error: str | None = None,
    retry: bool = False,
) -> str:
    """Record what came of a lost call, or allow another try. Resume its root, and return that."""
    if sum((result is not NOT_GIVEN, error is not None, retry)) != 1:
        raise InputError("Give one of: the call's result, its error, or leave to retry it.")
    if error is not None and not error.strip():
        raise InputError("The error is empty. Say what went wrong: the agent is told that.")
    value = None if result is NOT_GIVEN else check_plain(result)
    word = json.dumps({"value": value, "error": error and clean_text(error), "retry": retry})
    if len(word) > MAX_RESULT["tool"]:
        raise InputError(f"A result has at most {MAX_RESULT['tool']:,} characters. Shorten it.")
    info, ledger = await deployment.runs.info(run), ToolLedger()
    for event in await deployment.runs.events(run):
        ledger.apply(event)
    lost = {name: call for name, call in ledger.open.items() if call.lost}
    root = await deployment.runs.info(info.parent or run)
    if key not in lost or root.status != "paused":
        hint = suggest(key, lost) if lost and key not in lost else "Its pause names any that does."
        raise InputError(f"No call {key[:80]!r} of the run {run} waits to be settled. {hint}")
    if not await deployment.control.settle(run, f"{lost[key].request_key}/{SETTLED}", word):
        raise InputError(f"That call was settled otherwise. Go on with: folkmoot resume {root.run}")
    await deployment.resume(root.run)
    return root.run
