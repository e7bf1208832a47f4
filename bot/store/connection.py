"""Connections that wait for Redis however long it is away. A command may run twice, and each is safe to."""

import logging
import socket
import time
from math import inf
from typing import Any

from redis.asyncio import ConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import ConstantBackoff

PREFIX = "threadbot"
DOCKET_SCHEME = "threadbot://"  # Registered in pyproject.toml, so that pydocket uses the same kind of pool.
FOR_EVER = -1
WARN_EVERY_S = 30
DEAD_PEER = {"TCP_KEEPIDLE": 10, "TCP_KEEPINTVL": 5, "TCP_KEEPCNT": 2, "TCP_USER_TIMEOUT": 20_000}

log = logging.getLogger(__name__)


def key(*parts: object) -> str:
    return ":".join((PREFIX, *map(str, parts)))


def pool(url: str, **options: Any) -> ConnectionPool:
    warned_at = -inf

    def warn(error: Exception) -> bool:
        nonlocal warned_at
        if time.monotonic() - warned_at > WARN_EVERY_S:
            warned_at = time.monotonic()
            log.warning("Redis does not answer (%s); waiting for it", type(error).__name__)
        return True

    # With a socket_timeout, redis-py sends through wait_for, which on Python 3.11 can swallow a
    # cancellation. The kernel notices a vanished server instead.
    options |= {
        "max_connections": 2000,
        "retry": Retry(ConstantBackoff(0.25), FOR_EVER, is_retryable=warn),
        "socket_connect_timeout": 5,
        "socket_timeout": None,
    }
    if not url.startswith("unix:"):
        options["socket_keepalive_options"] = {
            getattr(socket, name): value for name, value in DEAD_PEER.items() if hasattr(socket, name)
        }
    return ConnectionPool.from_url(url, **options)


def connect(url: str) -> Redis:
    return Redis.from_pool(pool(url))


def docket_url(url: str) -> str:
    return DOCKET_SCHEME + url.encode().hex()


def docket_pool(url: str, **options: Any) -> ConnectionPool:
    return pool(bytes.fromhex(url.removeprefix(DOCKET_SCHEME)).decode(), **options)
