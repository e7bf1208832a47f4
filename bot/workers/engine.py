"""The task engine, and the only module that knows it is pydocket. Tasks run at least once."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from datetime import datetime, timedelta
from typing import cast

from docket import Docket, Retry, Worker
from redis.asyncio import Redis

from bot.agent.items import new_id
from bot.store.connection import docket_url, key

Handler = Callable[..., Awaitable[None]]

REDELIVERY_S = 6
IN_PROCESS = "memory://"
UNTIL_DONE = Retry.forever(delay=timedelta(seconds=5))

log = logging.getLogger(__name__)


class Queue:
    """Arguments are strings, so that nothing but plain data is ever unpickled."""

    def __init__(self, docket: Docket) -> None:
        self._docket = docket
        self._handlers: Mapping[str, Handler] = {}

        async def task(name: str, *arguments: str) -> None:
            try:
                await self._handlers[name](*arguments)
            except Exception:
                log.exception("task %s failed", name)
                raise

        async def timer(name: str, *arguments: str, retry: Retry = UNTIL_DONE) -> None:
            try:
                await self._handlers[name](*arguments)
            except Exception:
                log.warning("timer %s will be tried again", name, exc_info=True)
                raise

        docket.register(task)
        docket.register(timer)

    async def add(self, name: str, *arguments: str, key: str) -> None:
        """Queue a task, unless one with this key is queued or running."""
        await self._docket.add("task", key=key)(name, *arguments)

    async def set_timer(self, name: str, *arguments: str, key: str, at: datetime) -> None:
        """Like `add`, for later, and tried again until it succeeds."""
        await self._docket.add("timer", when=at, key=key)(name, *arguments)

    async def cancel(self, key: str) -> None:
        await self._docket.cancel(key)

    async def depth(self) -> int:
        async with self._docket.redis() as redis:
            return await redis.xlen(self._docket.stream_key)

    async def workers(self) -> list[str]:
        return [worker.name for worker in await self._docket.workers()]

    async def work(self, handlers: Mapping[str, Handler], *, concurrency: int, drain_s: float) -> None:
        """Run tasks until cancelled. Those still running `drain_s` later are handed to another worker."""
        self._handlers = handlers
        await self._forget_the_dead()
        async with Worker(
            self._docket,
            concurrency=concurrency,
            redelivery_timeout=timedelta(seconds=REDELIVERY_S),
            reconnection_delay=timedelta(seconds=0.5),
            schedule_automatic_tasks=False,
        ) as worker:
            running = asyncio.create_task(worker.run_forever())
            try:
                await asyncio.shield(running)
            finally:
                running.cancel()
                await asyncio.wait([running], timeout=drain_s)
                running.cancel()
                with suppress(asyncio.CancelledError):
                    await running

    async def _forget_the_dead(self) -> None:
        """pydocket leaves a consumer in its stream for every process that has ever run."""
        stream, group = self._docket.stream_key, self._docket.worker_group_name
        async with self._docket.redis() as client:
            redis = cast(Redis, client)
            if not await redis.exists(stream) or not await redis.xinfo_groups(stream):
                return
            consumers, alive = await redis.xinfo_consumers(stream, group), await self.workers()
            for consumer in consumers:
                if not consumer["pending"] and consumer["name"].decode() not in alive:
                    await redis.xgroup_delconsumer(stream, group, consumer["name"])


@asynccontextmanager
async def open_queue(redis_url: str, name: str) -> AsyncIterator[Queue]:
    url = IN_PROCESS + new_id() if redis_url == IN_PROCESS else docket_url(redis_url)
    async with Docket(key(name), url, execution_ttl=timedelta(0)) as docket:
        yield Queue(docket)
