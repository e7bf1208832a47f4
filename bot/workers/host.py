"""The loop's host under a lease: input comes from the inbox, calls go to the queue, the view to a surface."""

import asyncio
import logging
import time
from collections.abc import Sequence
from typing import Protocol

from bot import metrics
from bot.agent.items import (
    Decision,
    Delivered,
    Item,
    Message,
    ModelReply,
    Person,
    Stop,
    ToolResult,
    TurnEnded,
)
from bot.agent.model import Delta
from bot.agent.revision import leftovers
from bot.agent.state import Call, State, Turn
from bot.agent.view import View
from bot.logs import log_context
from bot.store.audit import Audit
from bot.store.entries import Deleted, Entry, Post, Progress
from bot.store.journal import Journal
from bot.workers.engine import Queue

RESTART_WITHIN_S = 5  # After this, a step has done too much thinking to throw away for a new message.

log = logging.getLogger(__name__)


class Surface(Protocol):
    """Where people talk to the bot."""

    async def admit(self, entry: Post | Decision, journal: Journal) -> Sequence[Item]:
        """What this input adds to the log, if its sender may."""

    async def show(self, view: View, journal: Journal) -> None:
        """Keep the reply current. Return once it is final, or the view is waiting and shown."""

    async def apologise(self, journal: Journal, text: str) -> None:
        """Say something with no turn to say it in."""


class TurnHost:
    def __init__(
        self, journal: Journal, surface: Surface, tool_queue: Queue, audit: Audit, tasks: asyncio.TaskGroup
    ) -> None:
        self._journal, self._surface, self._tool_queue, self._audit = journal, surface, tool_queue, audit
        self._tasks = tasks
        self._view: View | None = None
        self._showing: asyncio.Task[bool] | None = None
        self._progress: dict[str, str] = {}

    async def read(self) -> State:
        journal = self._journal
        while journal.inbox and not _must_conclude(journal.state):
            await self._record(await self._interpret(journal.inbox[0]), consumed=1)
        if journal.state.turn:
            self._present(journal.state.turn)
        return journal.state

    async def append(self, items: Sequence[Item]) -> None:
        for call, _ in self._results(items):
            if call.dispatch or self._journal.unclean:  # A crash can lose the mark of a queued call.
                await self._tool_queue.cancel(call.id)
        await self._record(items)
        if self._view:
            self._view.step()

    async def dispatch(self, calls: Sequence[Call]) -> None:
        for call in calls:
            if call.approval:
                await self._audit.record(call, "started")
            await self._tool_queue.add(
                "call", call.request.model_dump_json(), call.origin.model_dump_json(), key=call.id
            )

    def show(self, delta: Delta) -> None:
        assert self._view
        self._view.apply(delta)

    async def interruption(self) -> Sequence[Item]:
        view, began = self._view, time.monotonic()
        assert view
        while True:
            self._journal.arrived.clear()
            if any(self._stops(entry) for entry in self._journal.inbox):
                return [ModelReply(text=view.draft)] if view.draft.strip() else []
            unstarted = not view.draft and time.monotonic() - began < RESTART_WITHIN_S
            if unstarted and any(isinstance(e, Post) and e.asks and not e.edit for e in self._journal.inbox):
                return []  # Quick messages get one answer.
            await self._journal.arrived.wait()

    async def deliver(self) -> None:
        """See that every ended turn has its final reply."""
        while turn := self._journal.state.undelivered:
            if self._view and self._showing and self._view.turn.id == turn.id:
                self._present(turn)
                await self._showing
                self._view = self._showing = None
            else:
                await self._surface.show(View(turn), self._journal)
            state = self._journal.state
            if changes := leftovers(state, state.turns[turn.id]):
                await self._journal.replace(changes, state.items, state.start)
            await self._journal.append([Delivered(turn=turn.id)])

    async def rest(self) -> bool:
        """Let the reply catch up before the lease goes. Returns False if input arrives first."""
        if self._view and self._showing and not self._journal.inbox:
            self._journal.arrived.clear()
            self._view.step(waiting=True)
            arrival = asyncio.create_task(self._journal.arrived.wait())
            try:
                await asyncio.wait((self._showing, arrival), return_when=asyncio.FIRST_COMPLETED)
            finally:
                arrival.cancel()
            if not self._showing.done():
                self._view.waiting = False
                return False
        return not self._journal.inbox

    def _present(self, turn: Turn) -> None:
        log_context.set({"conversation": str(self._journal.conversation), "turn": turn.id})
        self._view = self._view or View(turn)
        self._view.turn, self._view.progress = turn, self._progress
        self._view.step()
        if not self._showing or (self._showing.done() and not self._showing.result()):
            self._showing = self._tasks.create_task(self._show(self._view))

    async def _show(self, view: View) -> bool:
        """Returns whether the reply is final."""
        await self._surface.show(view, self._journal)
        return bool(view.turn.ending)

    def _stops(self, entry: Entry) -> bool:
        turn = self._journal.state.turn
        match entry:
            case Deleted() if turn:
                return [question.id for question in turn.questions if not question.deleted] == [entry.id]
            case Stop() if turn:
                return not entry.at or entry.at >= turn.questions[0].at
        return False

    async def _interpret(self, entry: Entry) -> Sequence[Item]:
        state = self._journal.state
        match entry:
            case Post() | Decision():
                return await self._surface.admit(entry, self._journal)
            case Deleted():
                return await self._delete(entry)
            case Progress():
                self._progress[entry.call_id] = entry.text
                return []
            case ToolResult() if not state.open_call(entry.call_id):
                return []
            case Stop() if not self._stops(entry):
                return []
        return [entry]

    async def _delete(self, entry: Deleted) -> list[Item]:
        found = await self._journal.revise(
            lambda message: message.erased() if message.id == entry.id else message
        )
        # Slack can deliver a deletion before the post, which must then not be answered.
        unseen = Message(id=entry.id, author=Person(id="", name=""), text="", addressed=False)
        return [] if found else [unseen.erased()]

    async def _record(self, items: Sequence[Item], consumed: int = 0) -> None:
        for call, result in self._results(items):
            if call.approval:
                await self._audit.record(call, result.status)
            if call.dispatch:
                metrics.TOOL_SECONDS.labels(call.request.name, result.status).observe(result.duration_s)
        await self._journal.append(items, consumed=consumed)
        for item in items:
            if isinstance(item, TurnEnded):
                metrics.TURNS.labels(item.outcome).inc()
                log.info("turn %s", item.outcome)

    def _results(self, items: Sequence[Item]) -> list[tuple[Call, ToolResult]]:
        results = (item for item in items if isinstance(item, ToolResult))
        return [
            (call, result) for result in results if (call := self._journal.state.open_call(result.call_id))
        ]


def _must_conclude(state: State) -> bool:
    """Whether new input has to wait, because it belongs to the turn after this one."""
    return bool(state.turn.stop or state.turn.withdrawn if state.turn else state.undelivered)
