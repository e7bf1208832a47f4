"""A conversation in a terminal: the same inbox, turns and tool calls, with both workers in this process."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from bot.app.agents import Agents
from bot.app.stores import open_stores
from bot.app.tooling import offer_of, open_tools, run_calls
from bot.config import Settings
from bot.models.connect import open_models
from bot.store.catalog import Offer
from bot.store.chores import in_background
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
        async with in_background(
            stores.turn_queue.work({"wake": turns.wake}, concurrency=4, drain_s=DRAIN_S),
            run_calls(settings, stores, toolbox, drain_s=DRAIN_S),
            stores.conversations.relay_signals(),
            stores.conversations.sweep(only=session.conversation),
        ):
            yield session
