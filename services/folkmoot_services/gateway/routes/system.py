"""The health of the gateway, and of the system behind it."""

import asyncio

from fastapi import APIRouter
from redis.exceptions import RedisError

from folkmoot.errors import UnavailableError
from folkmoot_services.gateway.context import TheSystem

router = APIRouter(tags=["System"])


@router.get("/healthz", openapi_extra={"security": []})
async def health(system: TheSystem) -> dict[str, str]:
    """Answer 200 while Redis does. This needs no token."""
    try:
        async with asyncio.timeout(3):
            await system.redis.ping()
    except (RedisError, TimeoutError):
        raise UnavailableError("Redis does not answer.") from None
    return {"status": "ok"}
