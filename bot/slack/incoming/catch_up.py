"""After a gap in listening, find the messages that were missed and put them through the normal intake."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from typing import Any

from redis import RedisError

from bot.slack.api import Refused, SlackError
from bot.slack.incoming.intake import Intake
from bot.store.shared import Shared

MAX_AGE_S = 12 * 3600
MAX_CALLS = 300
HEARTBEAT_S = 2
GAP_S = 10
OVERLAP_S = 60  # A socket can be dead for a while before that shows.
ACTIVE_THREAD_S = 3 * 86_400
OLDER_ROOTS = 100  # Messages from before the gap whose threads are checked too.

log = logging.getLogger(__name__)


class CatchUp:
    def __init__(self, intake: Intake, heard: Shared) -> None:
        self._intake, self._heard, self._api = intake, heard, intake.workspace.api
        self._reconnected = asyncio.Event()
        self._calls_left = 0

    def reconnected(self) -> None:
        self._reconnected.set()

    async def watch(self, listening: Callable[[], bool]) -> None:
        """Note until when everything was heard, and scan from there whenever something may not have been."""
        due = False
        while True:
            due = due or self._reconnected.is_set()
            self._reconnected.clear()
            with suppress(RedisError, SlackError):
                if listening():
                    began, heard = time.time(), float(await self._heard.get() or 0)
                    if heard and (due or began - heard > GAP_S):
                        await self._scan(max(heard - OVERLAP_S, began - MAX_AGE_S))
                    await self._heard.set(str(time.time()))
                    due = False
            with suppress(TimeoutError):
                await asyncio.wait_for(self._reconnected.wait(), HEARTBEAT_S)

    async def _scan(self, since: float) -> None:
        self._calls_left = MAX_CALLS
        threads: dict[str, list[str]] = defaultdict(list)  # By channel, the most recently active first.
        for conversation in await self._intake.conversations.recent(ACTIVE_THREAD_S):
            if conversation.workspace == self._intake.workspace.id:
                threads[conversation.channel].append(conversation.thread)
        with suppress(Refused):
            kinds = "public_channel,private_channel,im,mpim"
            async for channel in self._read(
                "users.conversations", "channels", types=kinds, exclude_archived=True
            ):
                threads.setdefault(channel["id"], [])
        for channel, joined in threads.items():
            with suppress(Refused):
                await self._scan_channel(channel, joined, since)
        if not self._calls_left:
            log.warning("catching up stopped at its limit of %d calls", MAX_CALLS)

    async def _scan_channel(self, channel: str, joined: list[str], since: float) -> None:
        roots: dict[str, dict[str, Any]] = {}
        async with aclosing(self._read("conversations.history", "messages", channel=channel)) as history:
            older = 0
            async for root in history:
                roots[root["ts"]] = root
                older += float(root["ts"]) <= since
                if older == OLDER_ROOTS:
                    break
        for ts in sorted(roots):
            if float(ts) > since:
                await self._intake.posted(channel, roots[ts])
        active = [ts for ts, root in roots.items() if float(root.get("latest_reply") or 0) > since]
        for thread in [*active, *(ts for ts in joined if "latest_reply" not in roots.get(ts, {}))]:
            with suppress(Refused):
                replies = self._read(
                    "conversations.replies", "messages", channel=channel, ts=thread, oldest=f"{since:f}"
                )
                async for reply in replies:
                    if float(reply["ts"]) > since:
                        await self._intake.posted(channel, reply)

    async def _read(self, method: str, field: str, **arguments: Any) -> AsyncGenerator[Any, None]:
        """Within the scan's allowance, and leaving half of Slack's to people who are waiting now."""
        limit = self._api.limit(method)
        async with aclosing(self._api.pages(method, field, **arguments)) as pages:
            while self._calls_left:
                while (await self._api.budgets.balance(limit)).spare <= limit.calls // 2:  # noqa: ASYNC110
                    await asyncio.sleep(1)
                if (page := await anext(pages, None)) is None:
                    return
                self._calls_left -= 1
                for found in page:
                    yield found
