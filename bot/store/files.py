"""A conversation's files: their names, their bytes, and what a model can take in. They expire with it."""

from collections.abc import Iterable, Sequence
from typing import cast

from redis.asyncio import Redis

from bot.agent.items import Conversation
from bot.store.scripts import Keys

MAX_BYTES_PER_CONVERSATION = 200 << 20


def fields_of(file_ids: Iterable[str]) -> list[str]:
    return [f"{part}:{file_id}" for file_id in file_ids for part in ("name", "data", "content")]


class Files:
    def __init__(self, redis: Redis, retention_days: int) -> None:
        self._redis, self._retention_s = redis, retention_days * 86_400

    async def add(
        self, conversation: Conversation, file_id: str, name: str, data: bytes, content: bytes
    ) -> None:
        """`content` is the file's text, or its picture as a model accepts it."""
        keys = Keys.of(conversation)
        async with self._redis.pipeline() as pipeline:
            for field, value in zip(fields_of([file_id]), (name.encode(), data, content), strict=True):
                pipeline.hset(keys.files, field, value)
            pipeline.expire(keys.files, self._retention_s)
            pipeline.exists(keys.meta)
            *_, exists = await pipeline.execute()
        if not exists:  # The conversation was erased while the file was being read.
            await self._redis.unlink(keys.files)

    async def room(self, conversation: Conversation) -> int:
        key = Keys.of(conversation).files
        async with self._redis.pipeline(transaction=False) as pipeline:
            for field in await self._redis.hkeys(key):
                pipeline.hstrlen(key, cast(bytes, field).decode())
            return MAX_BYTES_PER_CONVERSATION - int(sum(await pipeline.execute()))

    async def names(self, conversation: Conversation) -> dict[str, str]:
        fields = cast(list[bytes], await self._redis.hkeys(Keys.of(conversation).files))
        ids = [field.decode().removeprefix("name:") for field in fields if field.startswith(b"name:")]
        return {id: name.decode() for id, name in (await self._get(conversation, "name", ids)).items()}

    async def data(self, conversation: Conversation, file_id: str) -> bytes | None:
        return (await self._get(conversation, "data", [file_id])).get(file_id)

    async def contents(self, conversation: Conversation, file_ids: Sequence[str]) -> dict[str, bytes]:
        return await self._get(conversation, "content", file_ids)

    async def _get(self, conversation: Conversation, part: str, ids: Sequence[str]) -> dict[str, bytes]:
        if not ids:
            return {}
        values = await self._redis.hmget(Keys.of(conversation).files, [f"{part}:{id}" for id in ids])
        return {id: value for id, value in zip(ids, values, strict=True) if isinstance(value, bytes)}
