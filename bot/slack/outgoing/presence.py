"""Show that a message was heard, at no cost in edits. A mark is made only with its removal reserved."""

import asyncio
from contextlib import suppress
from datetime import timedelta

from bot.agent.items import Conversation, now
from bot.slack.api import Refused, SlackError
from bot.slack.methods import AGENT_SCOPE
from bot.slack.outgoing.markup import escape
from bot.slack.workspace import Workspace
from bot.store.journal import Journal
from bot.store.timers import Timers

NOTE = "mark"
SUSPENDED = "suspended"  # A session's status while a person has to decide. It stays noted, to be ended.
EMOJI = "eyes"
TITLE_CHARS = 80
PATIENCE_S = 0.5  # Nothing waits longer than this for a mark.
CLEAR_LATER = timedelta(seconds=5)


class Presence:
    """A reaction on the question; or, for an app declared as an agent, the status of its session."""

    def __init__(self, workspace: Workspace, timers: Timers) -> None:
        self._api, self._timers = workspace.api, timers
        self._sessions = AGENT_SCOPE in workspace.scopes
        self._removals = self._api.limit(
            "agents.sessions.setStatus" if self._sessions else "reactions.remove"
        )
        self._marking: dict[Conversation, asyncio.Task[None]] = {}

    async def begin(self, journal: Journal, ts: str, title: str = "") -> None:
        """Returns without waiting for Slack."""
        conversation = journal.conversation
        marked = journal.note(NOTE) not in ("", SUSPENDED)
        if marked or not await self._api.budgets.reserve(self._removals, str(conversation)):
            return
        await journal.save_note(NOTE, ts)
        task = self._marking[conversation] = asyncio.create_task(self._mark(conversation, ts, title))
        task.add_done_callback(lambda _: self._marking.pop(conversation, None))

    async def end(self, journal: Journal, status: str = "active") -> None:
        conversation = journal.conversation
        if (ts := journal.note(NOTE)) in ("", status):
            return
        try:
            async with asyncio.timeout(PATIENCE_S):
                await self.clear(str(conversation), ts, status)
        except (SlackError, TimeoutError):
            key, at = f"unmark:{conversation}:{ts}", now() + CLEAR_LATER
            await self._timers.set_timer("unmark", str(conversation), ts, status, key=key, at=at)
        await journal.save_note(NOTE, SUSPENDED if self._sessions and status == SUSPENDED else "")

    async def clear(self, name: str, ts: str, status: str) -> None:
        conversation = Conversation.parse(name)
        _, channel, thread = conversation
        if marking := self._marking.get(conversation):
            await asyncio.shield(marking)
        with suppress(Refused):  # The mark never landed, or its message is gone.
            if self._sessions:
                await self._api.attempt(
                    "agents.sessions.setStatus",
                    holder=name,
                    channel_id=channel,
                    thread_ts=thread,
                    status=status,
                )
            else:
                await self._api.attempt(
                    "reactions.remove", holder=name, channel=channel, timestamp=ts, name=EMOJI
                )

    async def _mark(self, conversation: Conversation, ts: str, title: str) -> None:
        _, channel, thread = conversation
        with suppress(SlackError):
            if self._sessions:
                await self._api.attempt(
                    "agents.sessions.setStatus",
                    channel_id=channel,
                    thread_ts=thread,
                    status="processing",
                    title=escape(title[:TITLE_CHARS]) or None,
                )
            else:
                await self._api.attempt("reactions.add", channel=channel, timestamp=ts, name=EMOJI)
