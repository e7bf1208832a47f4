"""Show that a message was heard, at no cost in edits. A mark is made only with its removal reserved."""

import asyncio
from contextlib import suppress
from datetime import timedelta

from bot.agent.items import Conversation, now
from bot.slack.api import Refused, SlackError
from bot.slack.methods import AGENT_SCOPE
from bot.slack.outgoing.markup import escape
from bot.slack.workspace import Workspace
from bot.store.journal import Journal, LeaseLost
from bot.store.timers import Timers

NOTE = "mark"  # Holds the marked message's `ts`, or SUSPENDED.
PROCESSING, SUSPENDED, ACTIVE = "processing", "suspended", "active"  # A session's statuses.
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
        self._marking: dict[asyncio.Task[None], Conversation] = {}

    async def begin(self, journal: Journal, ts: str, title: str = "") -> None:
        """Returns without waiting for Slack."""
        removal = self._removal(journal.conversation, ts)
        marked = journal.note(NOTE) not in ("", SUSPENDED)
        if marked or not await self._api.budgets.reserve(self._removals, removal):
            return
        await self._supersede(removal)
        await journal.save_note(NOTE, ts)
        task = asyncio.create_task(self._mark(journal, ts, title))
        self._marking[task] = journal.conversation
        task.add_done_callback(self._marking.pop)

    async def suspend(self, journal: Journal) -> None:
        """A person has to decide, so the bot is not at work."""
        await self.end(journal, SUSPENDED if self._sessions else ACTIVE)

    async def end(self, journal: Journal, status: str = ACTIVE) -> None:
        if (ts := journal.note(NOTE)) in ("", status):
            return
        name, removal = str(journal.conversation), self._removal(journal.conversation, ts)
        await self._supersede(removal)
        try:
            async with asyncio.timeout(PATIENCE_S):
                await self.clear(name, ts, status)
        except (SlackError, TimeoutError):
            await self._timers.set_timer("unmark", name, ts, status, key=removal, at=now() + CLEAR_LATER)
        await journal.save_note(NOTE, SUSPENDED if status == SUSPENDED else "")

    async def clear(self, name: str, ts: str, status: str) -> None:
        conversation = Conversation.parse(name)
        if marking := [task for task, marked in self._marking.items() if marked == conversation]:
            await asyncio.wait(marking)
        holder, channel = self._removal(conversation, ts), conversation.channel
        with suppress(Refused):  # The mark never landed, or its message is gone.
            if self._sessions:
                await self._api.attempt(
                    "agents.sessions.setStatus",
                    holder=holder,
                    channel_id=channel,
                    thread_ts=conversation.thread,
                    status=status,
                )
            else:
                await self._api.attempt(
                    "reactions.remove", holder=holder, channel=channel, timestamp=ts, name=EMOJI
                )

    def _removal(self, conversation: Conversation, ts: str) -> str:
        """Names a mark's reservation and its timer. A thread has one status, but each message a reaction."""
        return f"unmark:{conversation}" if self._sessions else f"unmark:{conversation}:{ts}"

    async def _supersede(self, removal: str) -> None:
        """A status that is still waiting for its timer must not replace a newer one."""
        if self._sessions:
            await self._timers.cancel(removal)

    async def _mark(self, journal: Journal, ts: str, title: str) -> None:
        _, channel, thread = journal.conversation
        with suppress(SlackError, LeaseLost):
            if self._sessions:
                await self._api.attempt(
                    "agents.sessions.setStatus",
                    guard=journal.confirm,
                    channel_id=channel,
                    thread_ts=thread,
                    status=PROCESSING,
                    title=escape(title[:TITLE_CHARS]) or None,
                )
            else:
                await self._api.attempt(
                    "reactions.add", guard=journal.confirm, channel=channel, timestamp=ts, name=EMOJI
                )
