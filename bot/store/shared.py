"""Small values that all processes share, each with an expiry."""

from redis.asyncio import Redis

from bot.store.connection import key


class Shared:
    def __init__(self, redis: Redis, name: str, ttl_s: int) -> None:
        self._redis, self._name, self._ttl_s = redis, name, ttl_s

    async def get(self, subject: object = "") -> str:
        value = await self._redis.get(key(self._name, subject))
        return value.decode() if isinstance(value, bytes) else ""

    async def set(self, value: str, subject: object = "") -> None:
        await self._redis.set(key(self._name, subject), value, ex=self._ttl_s)
