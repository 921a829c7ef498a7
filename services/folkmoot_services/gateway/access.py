"""What a scoped token may do. A route is closed to it unless it is marked with `SCOPED`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from fastapi import Depends, HTTPException, Request

from folkmoot.domain.base import Json
from folkmoot.domain.questions.answers import MAX_TEXT
from folkmoot.errors import InputError, UnknownRunError
from folkmoot.loading.overrides import changed_paths
from folkmoot_services.gateway.context import CurrentDeployment
from folkmoot_services.gateway.submissions import Submission
from folkmoot_services.gateway.tokens import Grant

SCOPED: Json = {"x-scoped-tokens": True}
"""For a route's `openapi_extra`. Such a route must itself cut what it shows down to the scope."""


async def _grant(request: Request) -> Grant | None:
    grant: Grant | None = request.auth
    return grant


CurrentGrant = Annotated[Grant | None, Depends(_grant)]
"""None for the operator, who may do everything."""


def forbidden(what: str) -> HTTPException:
    return HTTPException(
        403, f"This token may not {what}. The operator's settings say what it may."
    )


async def authorize(request: Request, grant: CurrentGrant, deployment: CurrentDeployment) -> None:
    """Stand before every route. To a scoped token, the runs of others do not exist."""
    if grant is None:
        return
    if not SCOPED.items() <= (request.scope["route"].openapi_extra or {}).items():
        raise forbidden("use this route")
    run = request.path_params.get("run")
    if run is not None and (await deployment.runs.info(run)).token != grant.name:
        raise UnknownRunError(run)


def may_start(grant: Grant | None, scenario: object) -> bool:
    return grant is None or scenario in grant.may.scenarios


def refuse_seed(seed: int | None) -> None:
    """Refuse a seed that comes from a scoped token."""
    if seed is not None:
        raise forbidden("choose the seed, which deals hidden values")


def check_submission(grant: Grant, asked: Submission) -> None:
    """Refuse, before anything is loaded, what could reach a secret or raise the bill."""
    if not may_start(grant, asked.scenario.strip() if isinstance(asked.scenario, str) else None):
        raise forbidden("start that scenario")
    refuse_seed(asked.seed)
    if "." in (asked.run or ""):
        raise forbidden("put a dot in a run's id, as the parts of other runs have one")
    allowed = {f"data.{key}" for key in grant.may.data}
    for path in changed_paths(asked.assignments, asked.overrides):
        if path not in allowed:
            raise forbidden(f"set {path[:80]!r}")


def check_data(before: Json, after: Json) -> None:
    """Refuse a scoped token's changes to `data`, unless each puts one plain value for another."""
    for key, value in after.items():
        if key in before and value == before[key]:
            continue
        kinds = {_kind(value), _kind(before.get(key))}
        if None in kinds or len(kinds) > 1 or len(str(value)) > MAX_TEXT:
            raise forbidden(f"give data.{key} that value")


def _kind(value: object) -> type | None:
    if isinstance(value, str | bool):
        return type(value)
    return float if isinstance(value, int | float) else None


@contextmanager
def errors_shown() -> Iterator[None]:
    """Mark the block's errors as safe for anyone. A scoped token is not told the text of others."""
    try:
        yield
    except UnknownRunError:
        raise
    except InputError as error:
        raise HTTPException(400, str(error)) from None
