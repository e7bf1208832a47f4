"""The process that talks to Slack and to the model: it takes events in, runs turns and writes replies."""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack

from bot.app.agents import Agents
from bot.app.child import Child, supervise
from bot.app.monitor import Monitor, open_port
from bot.app.stores import Stores, open_stores
from bot.channels import check_tools, load_channels
from bot.config import Settings
from bot.models.connect import open_models
from bot.slack.home import Home
from bot.slack.incoming.admission import Admission
from bot.slack.incoming.attachments import Attachments
from bot.slack.incoming.catch_up import CatchUp
from bot.slack.incoming.clicks import Clicks
from bot.slack.incoming.intake import Intake
from bot.slack.incoming.listeners import bolt_app
from bot.slack.incoming.transcriber import Transcriber
from bot.slack.incoming.transports import Socket, events_route, first_url
from bot.slack.outgoing.presence import Presence
from bot.slack.people import People
from bot.slack.scheduled import Scheduled
from bot.slack.surface import SlackSurface
from bot.slack.workspace import Workspace, open_workspace
from bot.store.catalog import Offer
from bot.store.chores import in_background
from bot.workers.engine import Handler
from bot.workers.turns import Turns

CONCURRENCY = 1000
DRAIN_S = 5

Announce = Callable[[Workspace, Offer], None]


async def serve(settings: Settings, child: Child | None = None, announce: Announce = lambda *_: None) -> None:
    """Run until cancelled."""
    async with AsyncExitStack() as stack:
        if child:
            stack.push_async_callback(child.stop)
        channels = load_channels(settings.channels_file)
        models = await stack.enter_async_context(open_models(settings))
        stores = await stack.enter_async_context(open_stores(settings))
        workspace = await stack.enter_async_context(open_workspace(settings, stores.budgets))
        if child:
            await child.ready()
        offer = await stores.catalog.read()
        if offer.tools:
            check_tools(channels, [*offer.tools, *offer.off])

        intake = Intake(workspace, stores.conversations, People(workspace), stores.action_tokens, settings)
        handlers = _handlers(intake, stores, Agents(settings, stores, models, stores.catalog.read, channels))
        home = Home(workspace.api, stores.catalog, stores.memories, stores.schedules, stores.ledger, settings)
        app = bolt_app(intake, Clicks(intake, stores.ledger), home)
        token = settings.slack_app_token and settings.slack_app_token.get_secret_value()
        socket = Socket(app, token, workspace, await first_url(workspace, token)) if token else None
        catch_up = CatchUp(intake, stores.heard)

        def listening() -> bool:
            return not socket or socket.connected

        if settings.http_port:
            routes = Monitor(stores, workspace.api, listening).routes()
            await stack.enter_async_context(
                open_port(settings, routes if socket else [*routes, events_route(app)])
            )
        # Turns that are draining must still hear a stop.
        await stack.enter_async_context(in_background(stores.conversations.relay_signals()))
        async with asyncio.TaskGroup() as tasks:
            if child:
                tasks.create_task(supervise(child))
            if socket:
                tasks.create_task(socket.stay_connected(catch_up.reconnected))
            tasks.create_task(stores.turn_queue.work(handlers, concurrency=CONCURRENCY, drain_s=DRAIN_S))
            tasks.create_task(stores.conversations.sweep())
            tasks.create_task(catch_up.watch(listening))
            announce(workspace, offer)


def _handlers(intake: Intake, stores: Stores, agents: Agents) -> dict[str, Handler]:
    workspace = intake.workspace
    presence = Presence(workspace, stores.turn_queue)
    transcriber, attachments = Transcriber(workspace, intake.people), Attachments(workspace.api, stores.files)
    admission = Admission(intake, transcriber, attachments, presence, stores.ledger, stores.catalog)
    surface = SlackSurface(workspace, admission, presence, native=intake.settings.slack_streaming == "native")
    return {
        "wake": Turns(stores.conversations, surface, agents.of, stores.tool_queue, stores.audit).wake,
        "unmark": presence.clear,
        "schedule": Scheduled(intake, stores.schedules).fire,
    }
