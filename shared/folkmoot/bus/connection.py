"""Opens Redis connections, and says in plain words why one failed."""

from typing import Any
from urllib.parse import urlsplit

from redis import exceptions
from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from folkmoot.errors import InputError, UnavailableError

OUTAGES = (
    exceptions.ConnectionError,
    exceptions.TimeoutError,
    exceptions.OutOfMemoryError,
    exceptions.ReadOnlyError,
)
"""Failures of Redis itself, which are waited out and count against no message."""

OPTIONS: dict[str, Any] = {
    "protocol": 2,
    "max_connections": 2000,
    "socket_timeout": None,
    "socket_connect_timeout": 5,
}


def connect(url: str) -> Redis:
    try:
        pool = BlockingConnectionPool.from_url(
            url, timeout=None, retry=Retry(NoBackoff(), 1), **OPTIONS
        )
    except ValueError:
        raise InputError(
            "FOLKMOOT_REDIS_URL is not a Redis URL. Write it like redis://host:6379/0, "
            "or rediss://:password@host:6380/0 for TLS."
        ) from None
    return Redis.from_pool(pool)


def is_outage(error: BaseException) -> bool:
    signs = ("OOM ", "MISCONF", "BUSY Redis", "maxmemory")
    return isinstance(error, OUTAGES) or any(sign in str(error) for sign in signs)


def address(url: str) -> str:
    """Return `url` without its credentials."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def explain(error: BaseException, url: str) -> UnavailableError:
    where = address(url)
    if isinstance(error, exceptions.AuthenticationError):
        return UnavailableError(
            f"Redis at {where} refused the password. Correct it in FOLKMOOT_REDIS_URL, "
            "as in redis://:password@host:6379."
        )
    if isinstance(error, exceptions.OutOfMemoryError) or "maxmemory" in str(error):
        return UnavailableError(
            f"Redis at {where} is full, so runs wait. Remove old ones with `folkmoot rm`, "
            "set FOLKMOOT_RETENTION, or raise its maxmemory."
        )
    return UnavailableError(
        f"Redis at {where} cannot be used: {str(error).rstrip('.')}. "
        "Start it, or correct FOLKMOOT_REDIS_URL."
    )
