"""Remembered facts. A DM's belong to its person and a channel's to that channel; nothing crosses."""

from datetime import datetime
from typing import cast

from pydantic import Field
from redis.asyncio import Redis

from bot.agent.items import Origin, Record, now
from bot.store.connection import key

MAX_PER_SCOPE = 100
MAX_FACT_CHARS = 500

ADD = """
if redis.call('HEXISTS', KEYS[1], ARGV[1]) == 0 and redis.call('HLEN', KEYS[1]) >= tonumber(ARGV[3]) then
  return 0
end
redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])
redis.call('SADD', KEYS[2], ARGV[4])
return 1
"""


class Memory(Record):
    id: str
    scope: str  # A person's id, or a channel's.
    fact: str
    author: str
    at: datetime = Field(default_factory=now)


def scope_of(origin: Origin) -> str:
    return origin.asker.id if origin.conversation.direct else origin.conversation.channel


class Memories:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self._add = redis.register_script(ADD)

    async def add(self, memory: Memory) -> bool:
        """Returns False if the scope is full."""
        keys = [key("memories", memory.scope), key("memory-scopes", memory.author)]
        return bool(await self._add(keys, [memory.id, memory.model_dump_json(), MAX_PER_SCOPE, memory.scope]))

    async def of(self, scope: str) -> list[Memory]:
        stored = await self._redis.hvals(key("memories", scope))
        return sorted(map(Memory.model_validate_json, stored), key=lambda memory: memory.at)

    async def by(self, author: str) -> list[Memory]:
        scopes = cast(set[bytes], await self._redis.smembers(key("memory-scopes", author)))
        return [
            memory
            for scope in sorted(scopes)
            for memory in await self.of(scope.decode())
            if memory.author == author
        ]

    async def remove(self, memory: Memory) -> None:
        await self._redis.hdel(key("memories", memory.scope), memory.id)
        if not any(other.author == memory.author for other in await self.of(memory.scope)):
            await self._redis.srem(key("memory-scopes", memory.author), memory.scope)
