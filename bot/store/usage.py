"""Tokens by day, person, channel and model; message rates; and what people thought of the answers."""

import time
from collections import Counter, defaultdict
from datetime import date, timedelta
from typing import Literal, NamedTuple, cast

from redis.asyncio import Redis

from bot.agent.items import Origin, Record, Usage, now
from bot.store.connection import key

KEPT_DAYS = 400

ADMIT = """
local now, limit = tonumber(ARGV[2]), tonumber(ARGV[3])
redis.call('ZREMRANGEBYSCORE', KEYS[1], 0, now - 60)
if not redis.call('ZSCORE', KEYS[1], ARGV[1]) and redis.call('ZCARD', KEYS[1]) >= limit then
  return math.ceil(redis.call('ZRANGE', KEYS[1], 0, 0, 'WITHSCORES')[2] + 60 - now)
end
redis.call('ZADD', KEYS[1], now, ARGV[1])
redis.call('EXPIRE', KEYS[1], 60)
return 0
"""

Verdict = Literal["good", "bad"]


class Spent(NamedTuple):
    person: int
    channel: int
    overall: int


class Row(Record):
    day: date
    person: str
    channel: str
    model: str
    usage: Usage


class Ledger:
    """Days are UTC's."""

    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self._admit = redis.register_script(ADMIT)

    async def record(self, origin: Origin, model: str, usage: Usage) -> None:
        rows, totals = key("usage", now().date()), key("spent", now().date())
        async with self._redis.pipeline() as pipeline:
            for kind, count in usage:
                if count:
                    pipeline.hincrby(
                        rows, f"{kind} {origin.asker.id} {origin.conversation.channel} {model}", count
                    )
            for payer in _payers(origin):
                pipeline.hincrby(
                    totals, payer, usage.input_tokens - usage.cached_tokens + usage.output_tokens
                )
            pipeline.expire(rows, timedelta(KEPT_DAYS))
            pipeline.expire(totals, timedelta(2))
            await pipeline.execute()

    async def spent_today(self, origin: Origin) -> Spent:
        """Cached tokens are left out: they cost a fraction, and a long thread is mostly those."""
        counts = await self._redis.hmget(key("spent", now().date()), _payers(origin))
        return Spent(*(int(count or 0) for count in counts))

    async def spent_today_by(self, person: str) -> int:
        return int(await self._redis.hget(key("spent", now().date()), f"person:{person}") or 0)

    async def rows(self, days: int) -> list[Row]:
        counts: dict[tuple[date, str, str, str], dict[str, int]] = defaultdict(dict)
        for day, fields in await self._read("usage", days):
            for field, count in fields.items():
                kind, person, channel, model = field.decode().split(" ", 3)
                counts[day, person, channel, model][kind] = int(count)
        return [
            Row(day=day, person=person, channel=channel, model=model, usage=Usage(**usage))
            for (day, person, channel, model), usage in sorted(counts.items())
        ]

    async def admit_message(self, person: str, message_id: str, per_minute: int) -> int:
        """Count a message and return 0, or return the seconds until this person may send another."""
        return int(await self._admit([key("rate", person)], [message_id, time.time(), per_minute]))

    async def record_feedback(self, person: str, reply: str, day: date, verdict: Verdict) -> None:
        """Filed under the reply's day, so that a change of mind replaces the first verdict."""
        async with self._redis.pipeline() as pipeline:
            pipeline.hset(key("feedback", day), f"verdict {person} {reply}", verdict)
            pipeline.expire(key("feedback", day), timedelta(KEPT_DAYS))
            await pipeline.execute()

    async def feedback(self, days: int) -> Counter[str]:
        return Counter(
            v.decode() for _, fields in await self._read("feedback", days) for v in fields.values()
        )

    async def erase(self, person: str) -> None:
        for name in ("usage", "feedback"):
            for day, fields in await self._read(name, KEPT_DAYS + 1):
                if theirs := [field for field in fields if field.decode().split(" ")[1] == person]:
                    await self._redis.hdel(key(name, day), *theirs)

    async def _read(self, name: str, days: int) -> list[tuple[date, dict[bytes, bytes]]]:
        period = [now().date() - timedelta(back) for back in range(days)]
        async with self._redis.pipeline(transaction=False) as pipeline:
            for day in period:
                pipeline.hgetall(key(name, day))
            return list(zip(period, cast(list[dict[bytes, bytes]], await pipeline.execute()), strict=True))


def _payers(origin: Origin) -> list[str]:
    return [f"person:{origin.asker.id}", f"channel:{origin.conversation.channel}", "overall"]
