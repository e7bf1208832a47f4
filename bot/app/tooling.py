"""The tools of one process, at work on the tool queue."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from bot.app.stores import Stores
from bot.config import Settings
from bot.logs import Redactor
from bot.store.catalog import Offer
from bot.tools.files import read_file_tool
from bot.tools.memory import memory_tools
from bot.tools.toolbox import Toolbox, open_toolbox
from bot.workers.calls import Calls

CONCURRENCY = 100


@asynccontextmanager
async def open_tools(
    settings: Settings, stores: Stores, *, host_shell: bool = False
) -> AsyncIterator[Toolbox]:
    stored = [*memory_tools(stores.memories), read_file_tool(stores.files)]
    async with open_toolbox(settings, stored, stores.files, host_shell=host_shell) as toolbox:
        yield toolbox


def offer_of(toolbox: Toolbox) -> Offer:
    return Offer(tools={name: tool.spec for name, tool in toolbox.tools.items()}, off=toolbox.off)


async def run_calls(settings: Settings, stores: Stores, toolbox: Toolbox, *, drain_s: float) -> None:
    calls = Calls(
        stores.conversations, lambda: toolbox.tools, Redactor([*settings.secrets(), *toolbox.secrets])
    )
    await stores.tool_queue.work({"call": calls.run}, concurrency=CONCURRENCY, drain_s=drain_s)
