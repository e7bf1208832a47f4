"""Everything enters a conversation through its inbox: stored first, then a wake-up is queued."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Literal, cast

from redis.asyncio import Redis

from bot.agent.items import Conversation, Item, new_id
from bot.store.chores import repeat
from bot.store.entries import Entry
from bot.store.journal import LEASE_S, Journal, Storage, read_log
from bot.store.scripts import DUE, RECENT, SIGNALS, Keys, Scripts

Wake = Callable[[Conversation, str], Awaitable[None]]  # The string tells one cause of waking from another.
CallStage = Literal["new", "started", "over"]


class Conversations:
    def __init__(self, redis: Redis, retention_days: int, wake: Wake, lease_s: float = LEASE_S) -> None:
        self._redis = redis
        self._storage = Storage(redis, Scripts(redis), retention_days * 86_400, lease_s)
        self._wake = wake
        self._held: dict[str, Journal] = {}

    async def submit(
        self, conversation: Conversation, entry: Entry, *, key: str = "", create: bool = False
    ) -> bool:
        """Store an entry, once per key. Returns False if there is no such conversation."""
        script = self._storage.scripts.submit
        found = await self._storage.run(script, conversation, entry.model_dump_json(), key, int(create))
        if found == b"idle":  # Otherwise the holder has been signalled, and rechecks as it lets go.
            await self._wake(conversation, key or new_id())
        return bool(found != b"unknown")

    @asynccontextmanager
    async def lease(
        self, conversation: Conversation, *, even_if_idle: bool = False
    ) -> AsyncIterator[Journal | None]:
        """The conversation's journal, or None if it is taken or has nothing to do."""
        journal = Journal(self._storage, conversation)
        if not await journal.acquire(even_if_idle=even_if_idle):
            yield None
            return
        self._held[str(conversation)] = journal
        try:
            yield journal
        finally:
            if self._held.get(str(conversation)) is journal:
                del self._held[str(conversation)]

    async def relay_signals(self) -> None:
        """Tell this process's lease holders of new input. One that misses a signal sees it on renewal."""

        async def relay() -> None:
            async with self._redis.pubsub(ignore_subscribe_messages=True) as signals:
                await signals.subscribe(SIGNALS)
                async for signal in signals.listen():
                    if journal := self._held.get(signal["data"].decode()):
                        journal.signalled.set()

        await repeat(relay, rest_s=0.5)

    async def sweep(self, only: Conversation | None = None) -> None:
        """Wake what is overdue: a lapsed lease, a lost wake-up, an approval or a call out of time."""

        async def wake_overdue() -> None:
            seconds, micros = await self._redis.time()
            now_ms = seconds * 1000 + micros // 1000
            overdue = await self._redis.zrangebyscore(
                Keys.of(only).due if only else DUE, 0, now_ms, start=0, num=500, withscores=True
            )
            for name, due_at in cast(list[tuple[bytes, float]], overdue):
                await self._wake(Conversation.parse(name.decode()), f"due:{due_at}")
            await self._redis.zremrangebyscore(RECENT, 0, now_ms - self._storage.retention_s * 1000)

        await repeat(wake_overdue, rest_s=self._storage.lease_s / 10)

    async def begin_call(self, conversation: Conversation, call_id: str) -> CallStage:
        """Record that a call starts, and return how far it had got before."""
        stage = await self._storage.run(self._storage.scripts.begin_call, conversation, call_id, new_id())
        return cast(CallStage, stage.decode())

    async def exists(self, conversation: Conversation) -> bool:
        return bool(await self._redis.exists(Keys.of(conversation).meta))

    async def recent(self, within_s: float | None = None) -> list[Conversation]:
        """Most recently active first."""
        since_ms = (time.time() - (within_s or self._storage.retention_s)) * 1000
        names = cast(list[bytes], await self._redis.zrevrangebyscore(RECENT, "+inf", since_ms))
        return [Conversation.parse(name.decode()) for name in names]

    async def log(self, conversation: Conversation) -> list[Item]:
        return await read_log(self._redis, conversation)

    async def erase(self, conversation: Conversation) -> None:
        keys = Keys.of(conversation)
        async with self._redis.pipeline() as pipeline:
            pipeline.unlink(keys.meta, keys.inbox, keys.log, keys.seen, keys.files)
            pipeline.zrem(keys.due, str(conversation))
            pipeline.zrem(RECENT, str(conversation))
            await pipeline.execute()
