"""The HTTP port: liveness, readiness and metrics, and Slack's events if they come that way."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from redis import RedisError

from bot import metrics
from bot.app.stores import Stores
from bot.config import Settings
from bot.errors import SetupError
from bot.slack.api import Api

PROBE_S = 2


@dataclass(frozen=True)
class Monitor:
    stores: Stores
    api: Api
    listening: Callable[[], bool]

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/healthz", self._live),
            web.get("/readyz", self._ready),
            web.get("/metrics", self._metrics),
        ]

    async def _live(self, request: web.Request) -> web.Response:
        return web.json_response({"alive": True})

    async def _ready(self, request: web.Request) -> web.Response:
        checks = {"redis": False, "slack": self.listening(), "workers": False}
        with suppress(RedisError, TimeoutError):
            async with asyncio.timeout(PROBE_S):
                checks |= {"workers": bool(await self.stores.tool_queue.workers()), "redis": True}
        return web.json_response(checks, status=200 if all(checks.values()) else 503)

    async def _metrics(self, request: web.Request) -> web.Response:
        with suppress(RedisError, TimeoutError):
            async with asyncio.timeout(PROBE_S):
                metrics.QUEUE_DEPTH.labels("turns").set(await self.stores.turn_queue.depth())
                metrics.QUEUE_DEPTH.labels("tools").set(await self.stores.tool_queue.depth())
                metrics.SPARE_EDITS.set((await self.api.budgets.balance(self.api.limit("chat.update"))).spare)
        return web.Response(body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_LATEST})


@asynccontextmanager
async def open_port(settings: Settings, routes: Sequence[web.RouteDef]) -> AsyncIterator[None]:
    app = web.Application(client_max_size=8 << 20)
    app.add_routes(routes)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=3)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, settings.http_host, settings.http_port).start()
        except OSError as error:
            raise SetupError(
                f"HTTP_PORT: cannot listen ({error.strerror}). Choose another port or HTTP_HOST."
            ) from None
        yield
    finally:
        await runner.cleanup()
