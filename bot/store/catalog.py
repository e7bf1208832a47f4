"""What the tool workers offer. Turns learn their tools from here, and never load a tool's code."""

import time

from redis.asyncio import Redis

from bot.agent.items import Record
from bot.agent.tool import ToolSpec
from bot.store.connection import key

FRESH_S = 2


class Offer(Record):
    tools: dict[str, ToolSpec] = {}
    off: dict[str, str] = {}  # What is not available, and why.


class Catalog:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self._offer = Offer()
        self._read_at = -float("inf")

    async def publish(self, offer: Offer) -> None:
        await self._redis.set(key("tools"), offer.model_dump_json())

    async def read(self) -> Offer:
        if time.monotonic() - self._read_at > FRESH_S or not self._offer.tools:
            self._offer = Offer.model_validate_json(await self._redis.get(key("tools")) or "{}")
            self._read_at = time.monotonic()
        return self._offer
