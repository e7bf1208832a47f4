"""One writer per conversation. Every write names its lease, so a holder that has lost it changes nothing."""

import asyncio
import json
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from redis.asyncio import Redis
from redis.commands.core import AsyncScript

from bot.agent import revision
from bot.agent.items import (
    Conversation,
    Delivered,
    Item,
    ModelReply,
    Summary,
    ToolResult,
    TurnEnded,
    new_id,
    now,
)
from bot.agent.state import State
from bot.errors import SetupError
from bot.store.entries import ENTRY, ITEM, Entry
from bot.store.files import fields_of
from bot.store.scripts import Keys, Scripts

LEASE_S = 4.0


class LeaseLost(Exception):
    """Another process has taken the conversation over."""


@dataclass(frozen=True)
class Storage:
    redis: Redis
    scripts: Scripts
    retention_s: int
    lease_s: float

    async def run(self, script: AsyncScript, conversation: Conversation, *args: str | int) -> Any:
        return await script(Keys.of(conversation), [str(conversation), self.retention_s, *args])


class Journal:
    """A conversation under lease: its state, its inbox, and notes that outlive this process."""

    def __init__(self, storage: Storage, conversation: Conversation) -> None:
        self.conversation = conversation
        self.state = State(conversation)
        self.inbox: list[Entry] = []
        self.arrived = asyncio.Event()  # Set whenever the inbox is read and holds something.
        self.signalled = asyncio.Event()
        self._storage = storage
        self._token = new_id()
        self._meta: dict[str, str] = {}
        self._commits = 0
        self._renewed_at = 0.0
        self._lock = asyncio.Lock()  # Keeps an older reading of the inbox from replacing a newer one.

    @property
    def crashes(self) -> int:
        """How many holders in a row have died without making progress."""
        return int(self._meta.get("crashes", 0))

    @property
    def unclean(self) -> bool:
        """Whether the last holder may have done things that it did not record."""
        return "unclean" in self._meta

    @property
    def missed_replies(self) -> bool:
        return self._meta.get("missed") == "1"

    async def acquire(self, *, even_if_idle: bool = False) -> bool:
        self._renewed_at = time.monotonic()
        found = await self._run(self._storage.scripts.acquire, self._lease_ms, int(even_if_idle))
        if not found:
            return False
        if found == b"newer":
            raise SetupError("Redis holds conversations from a newer Threadbot: upgrade this one.")
        meta, log, inbox = found
        self._meta = {
            name.decode(): value.decode() for name, value in zip(meta[::2], meta[1::2], strict=True)
        }
        self.state = State(self.conversation, map(ITEM.validate_json, log), int(self._meta.get("start", 0)))
        self._receive(inbox)
        return True

    async def append(self, items: Sequence[Item], *, consumed: int = 0) -> None:
        """Add items to the log and take entries off the inbox, in one transaction."""
        meta: dict[str, str] = {}
        for item in items:
            if isinstance(item, Summary):
                meta["start"] = str(item.resume_at)
            if isinstance(item, ModelReply | TurnEnded | Delivered):
                meta["crashes"] = ""
            if isinstance(item, Delivered):
                meta[f"note:{item.turn}"] = ""
        await self._commit(
            consumed=consumed,
            append=[item.model_dump_json() for item in items],
            closed_calls=[item.call_id for item in items if isinstance(item, ToolResult)],
            meta=meta,
        )
        for item in items:
            self.state.apply(item)

    async def discard_entry(self) -> None:
        await self._commit(consumed=1, meta={"crashes": ""})

    async def revise(self, change: revision.Revision) -> bool:
        """Apply a change to every message, summarised ones included. Returns whether any changed."""
        log = self.state.items
        if self.state.start:
            log = await read_log(self._storage.redis, self.conversation)
        changes = revision.revise(log, change)
        if changes:
            await self.replace(changes, log, 0)
        return bool(changes)

    async def replace(self, changes: Mapping[int, Item], items: Sequence[Item], start: int) -> None:
        """Replace items by position. `items` is the log from `start` on."""
        after = [changes.get(position, item) for position, item in enumerate(items, start)]
        resume_at = max(start, revision.resume_at(after))
        await self._commit(
            replace={position: item.model_dump_json() for position, item in changes.items()},
            drop_files=fields_of(revision.file_ids(items) - revision.file_ids(after)),
            meta={"start": str(resume_at)},
        )
        self.state = State(self.conversation, after[resume_at - start :], resume_at)

    def note(self, name: str) -> str:
        return self._meta.get(f"note:{name}", "")

    async def save_note(self, name: str, value: str) -> None:
        """An empty value deletes the note. One named for a turn goes when that turn is delivered."""
        await self._commit(meta={f"note:{name}": value})

    async def keep(self) -> None:
        """Renew the lease and watch the inbox, until cancelled or LeaseLost."""
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(self._storage.lease_s / 3):
                    await self.signalled.wait()
            self.signalled.clear()
            await self._commit()

    async def confirm(self) -> None:
        """Call this just before acting on the world: the process may have been paused past its lease."""
        while time.monotonic() - self._renewed_at > self._storage.lease_s * 0.7:
            await self._commit()

    async def release(self, until: datetime | None) -> bool:
        """Let go, unless input has arrived. The conversation falls due again at `until`."""
        wait_ms = max(0, round((until - now()).total_seconds() * 1000)) if until else -1
        async with self._lock:
            self._receive(await self._run(self._storage.scripts.release, wait_ms))
            return not self.inbox

    async def abandon(self, *, crashed: bool) -> None:
        """Leave unfinished work to whoever comes next."""
        await self._run(self._storage.scripts.abandon, int(crashed))

    @property
    def _lease_ms(self) -> int:
        return round(self._storage.lease_s * 1000)

    async def _run(self, script: AsyncScript, *args: str | int) -> Any:
        return await self._storage.run(script, self.conversation, self._token, *args)

    async def _commit(self, **change: Any) -> None:
        nothing = {
            "consumed": 0,
            "append": [],
            "replace": {},
            "closed_calls": [],
            "drop_files": [],
            "meta": {},
        }
        encoded = json.dumps(nothing | change, ensure_ascii=False) if change else ""
        async with self._lock:
            self._commits += 1
            sent_at = time.monotonic()
            number = f"{self._token}:{self._commits}"
            inbox = await self._run(self._storage.scripts.commit, self._lease_ms, number, encoded)
            if inbox is None:
                raise LeaseLost
            self._renewed_at = sent_at
            self._meta = {
                name: value for name, value in (self._meta | change.get("meta", {})).items() if value
            }
            self._receive(inbox)

    def _receive(self, inbox: list[bytes]) -> None:
        self.inbox = [ENTRY.validate_json(entry) for entry in inbox]
        if self.inbox:
            self.arrived.set()


async def read_log(redis: Redis, conversation: Conversation) -> list[Item]:
    stored = await redis.lrange(Keys.of(conversation).log, 0, -1)
    return await asyncio.to_thread(lambda: [ITEM.validate_json(item) for item in stored])
