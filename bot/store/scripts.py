"""A conversation's keys, and the atomic operations on them. Each script is safe to run twice.

`due` holds, for each conversation with unfinished work, the time by which someone must look at it:
its lease's expiry while it has an owner. That is why no crash, at any point, can strand a message.
"""

from typing import NamedTuple

from redis.asyncio import Redis

from bot.agent.items import TERMINAL, Conversation
from bot.store.connection import key

FORMAT = 1
DUE = key("due")
RECENT = key("conversations")
SIGNALS = key("signals")


class Keys(NamedTuple):
    meta: str
    inbox: str
    log: str
    seen: str
    files: str
    missed: str
    due: str
    recent: str = RECENT

    @classmethod
    def of(cls, conversation: Conversation) -> "Keys":
        own = [key("c", conversation, name) for name in cls._fields[:7]]
        # Only its own terminal can run a terminal conversation, so the servers must not see it fall due.
        return cls(*own) if conversation.workspace == TERMINAL else cls(*own)._replace(due=DUE)


PRELUDE = f"""
local meta, inbox, log, seen, files, missed, due, recent = unpack(KEYS)
local id, retention_s = ARGV[1], tonumber(ARGV[2])
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local owner = redis.call('HGET', meta, 'owner')
local function held()
  return owner and tonumber(redis.call('ZSCORE', due, id) or 0) > now
end
local function renew(lease_ms)
  redis.call('ZADD', due, now + lease_ms, id)
  redis.call('HDEL', meta, 'lapsed')
end
local function keep()
  for _, name in ipairs({{meta, inbox, log, seen, files, due}}) do redis.call('EXPIRE', name, retention_s) end
end
local format, signals = {FORMAT}, '{SIGNALS}'
"""

SUBMIT = """
local entry, dedup, create = ARGV[3], ARGV[4], ARGV[5] == '1'
if redis.call('EXISTS', meta) == 0 then
  if not create then
    redis.call('SET', missed, 1, 'EX', 3600)  -- In case the mention that opens this thread comes late.
    return 'unknown'
  end
  redis.call('HSET', meta, 'format', format, 'missed', redis.call('DEL', missed))
end
if dedup == '' or redis.call('SADD', seen, dedup) == 1 then
  redis.call('RPUSH', inbox, entry)
  redis.call('ZADD', recent, now, id)
  if not owner then redis.call('ZADD', due, 'LT', now + 2000, id) end
  keep()
end
if not held() then return 'idle' end
redis.call('PUBLISH', signals, id)
return 'held'
"""

ACQUIRE = """
local token, lease_ms, even_if_idle = ARGV[3], ARGV[4], ARGV[5] == '1'
if redis.call('EXISTS', meta) == 0 then
  redis.call('ZREM', due, id)
  return nil
end
if tonumber(redis.call('HGET', meta, 'format')) > format then return 'newer' end
if owner ~= token then
  if held() or not (even_if_idle or redis.call('ZSCORE', due, id)) then return nil end
  if owner then
    -- It may be Redis that was away, and not the owner: give that a moment to renew.
    if redis.call('HSETNX', meta, 'lapsed', 1) == 1 then
      redis.call('ZADD', due, now + lease_ms / 5, id)
      return nil
    end
    redis.call('HSET', meta, 'unclean', 1)
    redis.call('HINCRBY', meta, 'crashes', 1)
  end
  redis.call('HSET', meta, 'owner', token)
end
renew(lease_ms)
redis.call('EXPIRE', due, retention_s)
local start = redis.call('HGET', meta, 'start') or 0
return {redis.call('HGETALL', meta), redis.call('LRANGE', log, start, -1), redis.call('LRANGE', inbox, 0, 49)}
"""

COMMIT = """
local token, lease_ms, number, change = ARGV[3], ARGV[4], ARGV[5], ARGV[6]
if owner ~= token then return nil end
if change ~= '' and redis.call('HGET', meta, 'commit') ~= number then
  change = cjson.decode(change)
  redis.call('HSET', meta, 'commit', number)
  if change.consumed > 0 then redis.call('LTRIM', inbox, change.consumed, -1) end
  for _, item in ipairs(change.append) do redis.call('RPUSH', log, item) end
  for position, item in pairs(change.replace) do redis.call('LSET', log, position, item) end
  for _, call in ipairs(change.closed_calls) do redis.call('SADD', seen, 'result:' .. call) end
  for _, field in ipairs(change.drop_files) do redis.call('HDEL', files, field) end
  for field, value in pairs(change.meta) do
    if value == '' then redis.call('HDEL', meta, field) else redis.call('HSET', meta, field, value) end
  end
  if #change.append > 0 then keep() end
end
renew(lease_ms)
return redis.call('LRANGE', inbox, 0, 49)
"""

RELEASE = """
local token, wait_ms = ARGV[3], tonumber(ARGV[4])
if owner ~= token then return {} end
local waiting = redis.call('LRANGE', inbox, 0, 49)
if #waiting > 0 then return waiting end
redis.call('HDEL', meta, 'owner', 'crashes', 'unclean')
if wait_ms < 0 then redis.call('ZREM', due, id) else redis.call('ZADD', due, now + wait_ms, id) end
keep()
return {}
"""

ABANDON = """
local token, crashed = ARGV[3], tonumber(ARGV[4])
if owner ~= token then return end
redis.call('HDEL', meta, 'owner')
redis.call('HSET', meta, 'unclean', 1)
redis.call('HINCRBY', meta, 'crashes', crashed)
redis.call('ZADD', due, now + crashed * 500, id)
"""

BEGIN_CALL = """
local call, attempt = ARGV[3], ARGV[4]
if redis.call('EXISTS', meta) == 0 or redis.call('SISMEMBER', seen, 'result:' .. call) == 1 then
  return 'over'
end
if redis.call('SADD', seen, 'started:' .. call) == 1 then redis.call('SADD', seen, 'first:' .. attempt) end
keep()
return redis.call('SISMEMBER', seen, 'first:' .. attempt) == 1 and 'new' or 'started'
"""


class Scripts:
    def __init__(self, redis: Redis) -> None:
        self.submit, self.acquire, self.commit, self.release, self.abandon, self.begin_call = (
            redis.register_script(PRELUDE + body)
            for body in (SUBMIT, ACQUIRE, COMMIT, RELEASE, ABANDON, BEGIN_CALL)
        )
