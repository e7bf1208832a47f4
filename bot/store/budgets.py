"""Rate limits that all processes share. A slot can be reserved now and claimed later."""

import time
from dataclasses import dataclass
from typing import Literal, NamedTuple

from redis.asyncio import Redis

from bot.agent.items import new_id
from bot.store.connection import key

RESERVATION_S = 600  # Frees the slot of a reply that nobody finishes.
LESSON_S = 300  # How long a refusal lowers a limit.
BALANCE_FRESH_S = 0.25

SCRIPT = f"""
local used, reserved, paused, learned = unpack(KEYS)
local action, holder, ticket = ARGV[1], ARGV[4], ARGV[5]
local stated, span_ms = tonumber(ARGV[2]), tonumber(ARGV[3])
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local limit = math.min(stated, tonumber(redis.call('GET', learned) or stated))
local wait = math.max(0, redis.call('PTTL', paused))
redis.call('ZREMRANGEBYSCORE', used, 0, now)
redis.call('ZREMRANGEBYSCORE', reserved, 0, now)
local function spare() return limit - redis.call('ZCARD', used) - redis.call('ZCARD', reserved) end
local function hold()
  redis.call('ZADD', reserved, now + {RESERVATION_S * 1000}, holder)
  redis.call('EXPIRE', reserved, {RESERVATION_S})
end

if action == 'take' then
  -- A lesson slows only what can be skipped: it must not take back a slot that was promised.
  local room = holder == '' and spare() or stated - redis.call('ZCARD', used)
  if wait == 0 and room <= 0 then
    local freed = redis.call('ZRANGE', used, -room, -room, 'WITHSCORES')[2]
    wait = freed and freed - now or 1000
  end
  if wait == 0 then
    redis.call('ZREM', reserved, holder)
    redis.call('ZADD', used, now + span_ms, ticket)
    redis.call('PEXPIRE', used, span_ms)
  elseif holder ~= '' then
    hold()  -- Overdrawn if need be, so that the next free slot is not spent on less.
  end
elseif action == 'reserve' then
  if redis.call('ZSCORE', reserved, holder) or (wait == 0 and spare() > 0) then
    hold()
    wait = 0
  else
    wait = math.max(wait, 1000)
  end
elseif action == 'release' then
  redis.call('ZREM', reserved, holder)
elseif action == 'pause' then
  if wait == 0 then
    redis.call('SET', learned, math.max(math.ceil(stated / 4), math.floor(limit * 0.75)), 'EX', {LESSON_S})
  end
  redis.call('SET', paused, 1, 'PX', math.max(wait, span_ms))
end
return {{wait, redis.call('EXISTS', paused) == 1 and 0 or spare(), redis.call('ZCARD', reserved)}}
"""


@dataclass(frozen=True)
class Limit:
    name: str
    calls: int
    window_s: float


class Balance(NamedTuple):
    spare: int
    reserved: int


class Budgets:
    def __init__(self, redis: Redis) -> None:
        self._script = redis.register_script(SCRIPT)
        self._balances: dict[str, tuple[float, Balance]] = {}

    async def take(self, limit: Limit, *, holder: str = "") -> float:
        """Spend a slot and return 0, or return the seconds to wait. A holder may use reserved slots."""
        return (await self._run("take", limit, holder))[0]

    async def reserve(self, limit: Limit, holder: str) -> bool:
        return not (await self._run("reserve", limit, holder))[0]

    async def release(self, limit: Limit, holder: str) -> None:
        await self._run("release", limit, holder)

    async def pause(self, limit: Limit, seconds: float) -> None:
        """The service refused a call: every process waits, and then expects less of it for a while."""
        await self._run("pause", limit, span_s=seconds)

    async def balance(self, limit: Limit) -> Balance:
        read_at, balance = self._balances.get(limit.name, (0, None))
        if not balance or time.monotonic() - read_at > BALANCE_FRESH_S:
            _, balance = await self._run("look", limit)
            self._balances[limit.name] = time.monotonic(), balance
        return balance

    async def _run(
        self,
        action: Literal["take", "reserve", "release", "pause", "look"],
        limit: Limit,
        holder: str = "",
        span_s: float = 0,
    ) -> tuple[float, Balance]:
        keys = [key("budget", limit.name, part) for part in ("used", "reserved", "paused", "learned")]
        span_ms = max(1, round((span_s or limit.window_s) * 1000))
        wait_ms, *balance = await self._script(keys, [action, limit.calls, span_ms, holder, new_id()])
        if limit.name in self._balances:
            self._balances[limit.name] = time.monotonic(), Balance(*balance)
        return wait_ms / 1000, Balance(*balance)
