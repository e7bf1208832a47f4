"""The record of calls that needed approval. It outlives their conversations, within a bound."""

from datetime import datetime
from typing import cast

from pydantic import Field
from redis.asyncio import Redis

from bot.agent.items import Record, now
from bot.agent.state import Call
from bot.store.connection import key

MAX_RECORDS = 50_000


class AuditRecord(Record):
    at: datetime = Field(default_factory=now)
    call_id: str
    conversation: str
    tool: str
    arguments: str
    asked_by: str
    decided_by: str | None
    approved: bool
    outcome: str


class Audit:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    async def record(self, call: Call, outcome: str) -> None:
        record = AuditRecord(
            call_id=call.id,
            conversation=str(call.origin.conversation),
            tool=call.request.name,
            arguments=call.request.arguments,
            asked_by=call.origin.asker.id,
            decided_by=call.decision.by.id if call.decision else None,
            approved=bool(call.decision and call.decision.approved),
            outcome=outcome,
        )
        async with self._redis.pipeline() as pipeline:
            pipeline.rpush(key("audit"), record.model_dump_json())
            pipeline.ltrim(key("audit"), -MAX_RECORDS, -1)
            await pipeline.execute()

    async def read(self) -> list[AuditRecord]:
        """Oldest first. Where a crash had a call recorded twice, the last word stands."""
        stored = cast(list[bytes], await self._redis.lrange(key("audit"), 0, -1))
        return list(
            {record.call_id: record for record in map(AuditRecord.model_validate_json, stored)}.values()
        )
