"""Answers a wake-up: take the lease, work until there is nothing to do but wait, and let go."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

from redis import RedisError

from bot import metrics
from bot.agent import loop
from bot.agent.items import Conversation, Delivered, Message, Misdelivered, TurnEnded
from bot.agent.steps import end_early
from bot.logs import log_context
from bot.store.audit import Audit
from bot.store.conversations import Conversations
from bot.store.entries import Post
from bot.store.journal import Journal, LeaseLost
from bot.workers.engine import Queue
from bot.workers.host import Surface, TurnHost

MAX_CRASHES = 5
GIVING_UP = "I kept failing while working on this, so I have given up. Please ask again."
IN_FLIGHT_S = 1.0

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Turns:
    conversations: Conversations
    surface: Surface
    agent_for: Callable[[Conversation], Awaitable[loop.Agent]]
    tool_queue: Queue
    audit: Audit

    async def wake(self, name: str) -> None:
        conversation = Conversation.parse(name)
        log_context.set({"conversation": name})
        async with self.conversations.lease(conversation) as journal:
            if not journal:
                return
            try:
                await self._hold(journal)
            except ExceptionGroup as errors:
                await self._recover(journal, errors)
            except asyncio.CancelledError:
                await asyncio.sleep(IN_FLIGHT_S)  # So that the next holder finds a post that was under way.
                with suppress(RedisError, TimeoutError):
                    async with asyncio.timeout(1):
                        await journal.abandon(crashed=False)
                raise

    async def _hold(self, journal: Journal) -> None:
        async with asyncio.TaskGroup() as tasks:
            keeper = tasks.create_task(journal.keep())
            host = TurnHost(journal, self.surface, self.tool_queue, self.audit, tasks)
            if journal.crashes >= MAX_CRASHES:
                await self._give_up(journal, host)
            while True:
                await host.deliver()
                wait = await loop.run(await self.agent_for(journal.conversation), host)
                if not journal.state.undelivered and await host.rest() and await journal.release(wait.until):
                    break
            keeper.cancel()

    async def _give_up(self, journal: Journal, host: TurnHost) -> None:
        """Drop the work that comes first, since that is what each holder has died on."""
        log.error("giving up after %d crashes", journal.crashes)
        state = journal.state
        if turn := state.undelivered:
            await journal.append([Delivered(turn=turn.id)])
            await self._apologise(journal)
        elif state.turn:
            await host.append(end_early(state.turn, TurnEnded(outcome="failed", note=GIVING_UP)))
        elif journal.inbox:
            entry = journal.inbox[0]
            await journal.discard_entry()
            if isinstance(entry, Message) or (isinstance(entry, Post) and entry.asks):
                await self._apologise(journal)

    async def _apologise(self, journal: Journal) -> None:
        metrics.TURNS.labels("abandoned").inc()
        await self.surface.apologise(journal, GIVING_UP)

    async def _recover(self, journal: Journal, errors: ExceptionGroup[Exception]) -> None:
        if not errors.subgroup(LeaseLost):
            log.error("turn crashed", exc_info=errors)
            await journal.abandon(crashed=not errors.subgroup(RedisError))
            return
        log.warning("lease lost")
        if turn := journal.state.undelivered or journal.state.turn:
            # A pause can fall between the last check of the lease and a write. Let that write land,
            # then have the new holder put the reply right.
            await asyncio.sleep(IN_FLIGHT_S)
            await self.conversations.submit(journal.conversation, Misdelivered(turn=turn.id))
