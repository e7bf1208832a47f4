"""Schedules. Each record holds its next run, so any process can tell whether a timer is still wanted."""

from datetime import UTC, datetime
from typing import cast
from zoneinfo import ZoneInfo

from cronsim import CronSim
from redis.asyncio import Redis

from bot.agent.items import Conversation, Person, Record
from bot.store.connection import key
from bot.store.timers import Timers

MAX_PER_PERSON = 25
SCHEDULES = key("schedules")
ADD = """
if redis.call('SISMEMBER', KEYS[2], ARGV[1]) == 0 and redis.call('SCARD', KEYS[2]) >= tonumber(ARGV[3]) then
  return 0
end
redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])
return redis.call('SADD', KEYS[2], ARGV[1]) + 1
"""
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
    def __init__(self, redis: Redis, timers: Timers) -> None:
        self._redis, self._timers = redis, timers
        self._add, self._replace = redis.register_script(ADD), redis.register_script(REPLACE)

    async def add(self, schedule: Schedule) -> bool:
        """Returns False if its creator has too many."""
        keys = [SCHEDULES, key("schedules", schedule.creator.id)]
        if added := await self._add(keys, [schedule.id, schedule.model_dump_json(), MAX_PER_PERSON]):
            await self._set_timer(schedule)
        return bool(added)

    async def advance(self, schedule: Schedule, next_run: datetime) -> None:
        """One that was cancelled meanwhile stays cancelled."""
        schedule = schedule.model_copy(update={"next_run": next_run.astimezone(UTC)})
        await self._set_timer(schedule)  # First: a timer that the record does not expect is ignored.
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

    async def claim(self, run: str, seconds: int) -> bool:
        """Keeps two copies of one timer from both opening a thread."""
        return bool(await self._redis.set(key("firing", run), 1, nx=True, ex=seconds))

    async def _set_timer(self, schedule: Schedule) -> None:
        due = schedule.next_run.isoformat()
        await self._timers.set_timer(
            "schedule", schedule.id, due, key=f"{schedule.id}:{due}", at=schedule.next_run
        )
