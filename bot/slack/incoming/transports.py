"""The two ways that events arrive: a socket that is kept alive, or signed HTTP requests."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress

from aiohttp import web
from slack_bolt.adapter.aiohttp import to_aiohttp_response, to_bolt_request
from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_sdk.socket_mode.aiohttp import SocketModeClient
from slack_sdk.socket_mode.request import SocketModeRequest

from bot.slack.api import SlackError
from bot.slack.workspace import START_PATIENCE_S, Workspace, start_failure
from bot.store.chores import repeat

EVENTS_PATH = "/slack/events"
PING_S = 5
CONNECT_S = 4  # The SDK would retry the same expired URL for ever.

log = logging.getLogger(__name__)


def events_route(app: AsyncApp) -> web.RouteDef:
    async def handle(request: web.Request) -> web.Response:
        try:
            parsed = await to_bolt_request(request)
        except (ValueError, LookupError, AttributeError, TypeError):  # Parsed before it is verified.
            return web.Response(status=401)
        return await to_aiohttp_response(await app.async_dispatch(parsed))

    return web.post(EVENTS_PATH, handle)


class Handler(AsyncSocketModeHandler):
    def __init__(self, app: AsyncApp, token: str, workspace: Workspace) -> None:
        super().__init__(app, token, ping_interval=PING_S)
        self.client.default_auto_reconnect_enabled = False
        self.client.proxy = app.client.proxy
        self._workspace = workspace

    async def handle(self, client: SocketModeClient, req: SocketModeRequest) -> None:  # type: ignore[override]
        event = req.payload.get("event") or {}
        # Each of our own edits comes back as an event. They are most of the traffic, so they skip Bolt.
        if event.get("type") == "message" and self._workspace.wrote(event.get("message") or event):
            await client.send_socket_mode_response({"envelope_id": req.envelope_id})
        else:
            await super().handle(client, req)


class Socket:
    def __init__(self, app: AsyncApp, token: str, workspace: Workspace, url: str) -> None:
        self._app, self._token, self._workspace, self._unused_url = app, token, workspace, url
        self.connected = False

    async def stay_connected(self, on_connect: Callable[[], None]) -> None:
        async def connect() -> None:
            url, self._unused_url = self._unused_url, ""
            try:
                await self._listen(url or await _new_url(self._workspace, self._token), on_connect)
                log.warning("the connection to Slack was lost; reconnecting")
            except SlackError as error:
                log.warning("cannot reconnect to Slack (%s); trying again", error)
                await asyncio.sleep(2)

        await repeat(connect, rest_s=0.1)

    async def _listen(self, url: str, on_connect: Callable[[], None]) -> None:
        handler = Handler(self._app, self._token, self._workspace)
        handler.client.wss_uri = url
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(CONNECT_S):
                    await handler.client.connect()  # type: ignore[no-untyped-call]
                self.connected = True
                on_connect()
                while await handler.client.is_connected():  # noqa: ASYNC110 - the SDK has no event for it
                    await asyncio.sleep(0.25)
        finally:
            self.connected = False
            await handler.client.close()  # type: ignore[no-untyped-call]


async def first_url(workspace: Workspace, token: str) -> str:
    """Given a bad token, the SDK would try for ever instead of saying so."""
    try:
        return await _new_url(workspace, token)
    except SlackError as error:
        raise start_failure(error, "SLACK_APP_TOKEN", "Basic Information") from None


async def _new_url(workspace: Workspace, token: str) -> str:
    opened = await workspace.api.call("apps.connections.open", app_token=token, patience_s=START_PATIENCE_S)
    return str(opened["url"])
