"""Connections that ride out a Redis restart. A command may therefore run twice, and each is safe to."""

from typing import Any

from redis.asyncio import ConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import ConstantBackoff

PREFIX = "threadbot"
DOCKET_SCHEME = "threadbot://"  # Registered in pyproject.toml, so that pydocket uses the same kind of pool.


def key(*parts: object) -> str:
    return ":".join((PREFIX, *map(str, parts)))


def pool(url: str, **options: Any) -> ConnectionPool:
    options |= {"max_connections": 2000, "retry": Retry(ConstantBackoff(0.25), 120)}
    return ConnectionPool.from_url(url, **options)


def connect(url: str) -> Redis:
    return Redis.from_pool(pool(url, socket_timeout=10, socket_connect_timeout=5, socket_keepalive=True))


def docket_url(url: str) -> str:
    return DOCKET_SCHEME + url.encode().hex()


def docket_pool(url: str, **options: Any) -> ConnectionPool:
    return pool(bytes.fromhex(url.removeprefix(DOCKET_SCHEME)).decode(), **options)
