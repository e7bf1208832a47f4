"""A tool worker. It never loads a model client."""

import asyncio
import logging
from collections.abc import Callable

from bot.app.stores import open_stores
from bot.app.tooling import offer_of, open_tools, run_calls
from bot.config import Settings
from bot.slack.incoming.transcriber import Transcriber
from bot.slack.people import People
from bot.slack.tools.reading import reading_tools
from bot.slack.tools.upload import upload_tool
from bot.slack.tools.visibility import Visibility
from bot.slack.workspace import open_workspace
from bot.store.chores import repeat
from bot.tools.schedules import schedule_tools

DRAIN_S = 20
PUBLISH_EVERY_S = 5  # MCP servers come and go.
SWEEP_EVERY_S = 600

log = logging.getLogger(__name__)


async def work(settings: Settings, on_ready: Callable[[], object] = lambda: None) -> None:
    """Run until cancelled."""
    async with (
        open_stores(settings) as stores,
        open_workspace(settings, stores.budgets) as workspace,
        open_tools(settings, stores) as toolbox,
    ):
        api, people, sandbox = workspace.api, People(workspace), toolbox.sandbox
        toolbox.add(
            *reading_tools(
                Transcriber(workspace, people), Visibility(api, people, settings), stores.action_tokens
            ),
            upload_tool(api, sandbox.read if sandbox else None),
            *schedule_tools(stores.schedules),
        )

        async def publish() -> None:
            await stores.catalog.publish(offer_of(toolbox))

        async def sweep() -> None:
            if sandbox:
                await sandbox.sweep(stores.conversations.exists)

        await publish()
        for name, reason in toolbox.off.items():
            log.warning("%s is off: %s", name, reason)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(run_calls(settings, stores, toolbox, drain_s=DRAIN_S))
            tasks.create_task(repeat(publish, rest_s=PUBLISH_EVERY_S))
            tasks.create_task(repeat(sweep, rest_s=SWEEP_EVERY_S))
            log.info("worker ready, with %d tools", len(toolbox.tools))
            on_ready()
