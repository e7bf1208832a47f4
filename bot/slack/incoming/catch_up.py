"""After a gap in listening, find the messages that were missed and put them through the normal intake."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from math import inf
from typing import Any

from bot.slack.api import Refused
from bot.slack.incoming.intake import Intake
from bot.store.chores import repeat
from bot.store.shared import Shared

MAX_AGE_S = 12 * 3600
MAX_CALLS = 300
HEARTBEAT_S = 1
GAP_S = 5
OVERLAP_S = 60  # A socket can be dead for a while before that shows.
ACTIVE_THREAD_S = 3 * 86_400
OLDER_ROOTS = 100  # Messages from before the gap whose threads are checked too.

log = logging.getLogger(__name__)


class CatchUp:
    def __init__(self, intake: Intake, heard: Shared) -> None:
        self._intake, self._heard, self._api = intake, heard, intake.workspace.api
        self._reconnected = False
        self._unheard_since = inf  # Until a scan from there has finished.
        self._calls_left = 0

    def reconnected(self) -> None:
        self._reconnected = True

    async def watch(self, listening: Callable[[], bool]) -> None:
        """Note until when everything was heard, and scan from there whenever something may not have been."""
        await repeat(lambda: self._check(listening), rest_s=HEARTBEAT_S)

    async def _check(self, listening: Callable[[], bool]) -> None:
        heard = float(await self._heard.get() or inf)
        if not listening():
            return
        began = time.time()
        if self._reconnected or began - heard > GAP_S:
            self._reconnected, self._unheard_since = False, min(heard, self._unheard_since)
        if self._unheard_since < inf:
            await self._scan(max(self._unheard_since - OVERLAP_S, began - MAX_AGE_S))
            self._unheard_since = inf
        unbroken = listening() and not self._reconnected  # A scan can take minutes.
        await self._heard.set(str(time.time() if unbroken else began))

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
        unsure: list[tuple[str, str]] = []
        for channel, joined in threads.items():
            with suppress(Refused):
                checked = await self._scan_channel(channel, since)
                unsure += ((channel, thread) for thread in joined if thread not in checked)
        for channel, thread in unsure:  # Last, since most of these calls find nothing.
            await self._scan_thread(channel, thread, since)
        if not self._calls_left:
            log.warning("catching up stopped at its limit of %d calls", MAX_CALLS)

    async def _scan_channel(self, channel: str, since: float) -> set[str]:
        """Returns the threads that need no further look."""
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
        latest = {ts: float(root["latest_reply"]) for ts, root in roots.items() if "latest_reply" in root}
        for thread, replied_at in latest.items():
            if replied_at > since:
                await self._scan_thread(channel, thread, since)
        return set(latest)

    async def _scan_thread(self, channel: str, thread: str, since: float) -> None:
        with suppress(Refused):
            async for reply in self._read(
                "conversations.replies", "messages", channel=channel, ts=thread, oldest=f"{since:f}"
            ):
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
