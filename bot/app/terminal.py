"""A conversation in a terminal: the same inbox, turns and tool calls, with both workers in this process."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from bot.app.agents import Agents
from bot.app.stores import open_stores
from bot.app.tooling import offer_of, open_tools, run_calls
from bot.config import Settings
from bot.models.connect import open_models
from bot.store.catalog import Offer
from bot.terminal.session import Session
from bot.workers.turns import Turns

DRAIN_S = 1


@asynccontextmanager
async def open_session(settings: Settings, *, host_shell: bool = False) -> AsyncIterator[Session]:
    async with (
        open_models(settings) as models,
        open_stores(settings, own_queues=True) as stores,
        open_tools(settings, stores, host_shell=host_shell) as toolbox,
    ):

        async def offer() -> Offer:
            return offer_of(toolbox)

        session = Session(stores.conversations, toolbox.off)
        agents = Agents(settings, stores, models, offer, channels={})
        turns = Turns(stores.conversations, session, agents.of, stores.tool_queue, stores.audit)
        tasks = [
            asyncio.create_task(stores.turn_queue.work({"wake": turns.wake}, concurrency=4, drain_s=DRAIN_S)),
            asyncio.create_task(run_calls(settings, stores, toolbox, drain_s=DRAIN_S)),
            asyncio.create_task(stores.conversations.relay_signals()),
            asyncio.create_task(stores.conversations.sweep(only=session.conversation)),
        ]
        try:
            yield session
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
