"""The terminal as a turn sees it. Views leave as snapshots, for the thread that owns the screen."""

import asyncio
import getpass
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from queue import SimpleQueue
from typing import NamedTuple

from tzlocal import get_localzone_name

from bot.agent.items import TERMINAL, Conversation, Decision, Item, Message, Outcome, Person, Stop, new_id
from bot.agent.text import clean
from bot.agent.view import View
from bot.store.conversations import Conversations
from bot.store.entries import Post
from bot.store.journal import Journal

FRAME_S = 0.03
UNATTENDED = Person(id="threadbot", name="Threadbot, with no terminal to ask on,")


class Activity(NamedTuple):
    call_id: str
    tool: str
    arguments: str
    status: str  # That of its result; else "undecided" or "running".
    progress: str


@dataclass(frozen=True)
class Snapshot:
    texts: tuple[str, ...] = ()  # Of the steps that are done.
    draft: str = ""
    thinking: str = ""
    thoughts: tuple[str, ...] = ()  # Those finished since the last snapshot.
    activities: tuple[Activity, ...] = ()
    notes: tuple[str, ...] = ()
    outcome: Outcome | None = None


class Session:
    def __init__(self, conversations: Conversations, tools_off: Mapping[str, str]) -> None:
        name = getpass.getuser()
        self.person = Person(
            id=f"local-{'-'.join(name.split())}", name=name, timezone=get_localzone_name() or "UTC"
        )
        self.conversation = Conversation(TERMINAL, self.person.id, new_id())
        self.tools_off = tools_off
        self.snapshots: SimpleQueue[Snapshot] = SimpleQueue()
        self._conversations = conversations

    async def say(self, text: str) -> None:
        message = Message(author=self.person, text=clean(text))
        await self._conversations.submit(self.conversation, message, key=message.id, create=True)

    async def decide(self, call_id: str, approved: bool | None) -> None:
        """None is for when nobody could be asked."""
        by = UNATTENDED if approved is None else self.person
        await self._conversations.submit(
            self.conversation, Decision(call_id=call_id, approved=bool(approved), by=by)
        )

    async def stop(self) -> None:
        await self._conversations.submit(self.conversation, Stop())

    async def history(self) -> list[Item]:
        return await self._conversations.log(self.conversation)

    async def admit(self, entry: Post | Decision, journal: Journal) -> Sequence[Item]:
        return [entry] if isinstance(entry, Decision) else []

    async def show(self, view: View, journal: Journal) -> None:
        while not view.turn.deliveries:
            view.changed.clear()
            self.snapshots.put(_snapshot(view))
            view.thoughts.clear()
            if view.turn.ending or view.waiting:
                return
            await asyncio.sleep(FRAME_S)
            await view.changed.wait()

    async def apologise(self, journal: Journal, text: str) -> None:
        self.snapshots.put(Snapshot(notes=(text,), outcome="failed"))


def _snapshot(view: View) -> Snapshot:
    activities = (
        Activity(
            call.id,
            call.request.name,
            call.arguments,
            call.result.status if call.result else "undecided" if call.awaits_decision else "running",
            view.progress.get(call.id, ""),
        )
        for call in view.turn.calls.values()
    )
    return Snapshot(
        tuple(reply.text for reply in view.turn.replies if reply.text.strip()),
        view.draft,
        view.thinking,
        tuple(view.thoughts),
        tuple(activities),
        tuple(filter(None, (*view.notices, view.closing))),
        view.turn.outcome,
    )
