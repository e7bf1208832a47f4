"""Schedules. Each record holds its next run, so any process can tell whether a timer is still wanted."""

from datetime import datetime
from typing import cast
from zoneinfo import ZoneInfo

from cronsim import CronSim
from redis.asyncio import Redis

from bot.agent.items import Conversation, Person, Record
from bot.store.connection import key

SCHEDULES = key("schedules")
REPLACE = (
    "if redis.call('HEXISTS', KEYS[1], ARGV[1]) == 1 then redis.call('HSET', KEYS[1], ARGV[1], ARGV[2]) end"
)


class Schedule(Record):
    id: str
    prompt: str
    creator: Person  # In whose time zone, as it was at creation, the times are read.
    conversation: Conversation
    cron: str = ""  # Empty for a one-off.
    next_run: datetime

    def describe(self) -> str:
        local = self.next_run.astimezone(ZoneInfo(self.creator.timezone))
        when = f"{local:%A %d %B %Y at %H:%M} ({self.creator.timezone})"
        return f"{CronSim(self.cron, local).explain()}; next on {when}" if self.cron else when


def run_after(cron: str, moment: datetime, timezone: str) -> datetime:
    return next(CronSim(cron, moment.astimezone(ZoneInfo(timezone))))


class Schedules:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self._replace = redis.register_script(REPLACE)

    async def add(self, schedule: Schedule) -> None:
        async with self._redis.pipeline() as pipeline:
            pipeline.hset(SCHEDULES, schedule.id, schedule.model_dump_json())
            pipeline.sadd(key("schedules", schedule.creator.id), schedule.id)
            await pipeline.execute()

    async def update(self, schedule: Schedule) -> None:
        """One that was cancelled meanwhile stays cancelled."""
        await self._replace([SCHEDULES], [schedule.id, schedule.model_dump_json()])

    async def get(self, schedule_id: str) -> Schedule | None:
        stored = await self._redis.hget(SCHEDULES, schedule_id)
        return Schedule.model_validate_json(stored) if stored else None

    async def by(self, creator: str) -> list[Schedule]:
        ids = cast(set[bytes], await self._redis.smembers(key("schedules", creator)))
        stored = await self._redis.hmget(SCHEDULES, list(ids)) if ids else []
        return sorted(map(Schedule.model_validate_json, filter(None, stored)), key=lambda s: s.next_run)

    async def remove(self, schedule: Schedule) -> None:
        async with self._redis.pipeline() as pipeline:
            pipeline.hdel(SCHEDULES, schedule.id)
            pipeline.srem(key("schedules", schedule.creator.id), schedule.id)
            await pipeline.execute()

    async def claim(self, schedule_id: str, seconds: int) -> bool:
        """Keeps two copies of one timer from both opening a thread."""
        return bool(await self._redis.set(key("firing", schedule_id), 1, nx=True, ex=seconds))
