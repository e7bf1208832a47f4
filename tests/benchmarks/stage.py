"""Real bot processes and a real Redis, between a fake Slack and a fake model."""

import asyncio
import os
import sys
import time
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import psutil

from bot.app.stores import open_stores
from bot.config import Settings
from bot.store.connection import key
from bot.store.embedded import embedded_redis
from tests.fakes.model import FakeModel
from tests.fakes.slack import FakeSlack
from tests.scenarios.world import World, until

SLACK_LATENCY_S = 0.05
NO_LIMITS = 100  # A rate factor.
THREADBOT = ("-m", "bot")
SERVE, SECOND = (*THREADBOT, "serve"), (*THREADBOT, "serve", "--no-worker")
BASELINE = ("-m", "tests.benchmarks.baseline")


@dataclass(frozen=True)
class Bot:
    label: str
    commands: list[tuple[str, ...]]  # Arguments to Python.
    settings: dict[str, str] = field(default_factory=dict)


BOTS = {
    "one": Bot("Threadbot", [SERVE]),
    "two": Bot("Threadbot, two processes", [SERVE, SECOND]),
    "native": Bot("Threadbot, native streams", [SERVE], {"slack_streaming": "native"}),
    "baseline": Bot("Baseline", [BASELINE]),
    "baseline-two": Bot("Baseline, two processes", [BASELINE, BASELINE]),
}


class Stage(World):
    def __init__(self, *parts):
        super().__init__(*parts)
        self.options |= {"openai_api_key": "unused", "model_api": "chat", "log_level": "error"}
        self.options["messages_per_minute"] = 1000
        self._children = []
        self._redis_pids = []

    async def spawn(self, *arguments, **streams):
        """Nothing of this machine's settings reaches the process: neither its variables nor its .env."""
        environment = {"PATH": os.environ["PATH"], "PYTHONPATH": str(Path(__file__).parents[2])}
        environment |= {name.upper(): str(value) for name, value in self.options.items()}
        child = await asyncio.create_subprocess_exec(
            sys.executable,
            *arguments,
            env=environment,
            cwd=self.options["data_dir"],
            stdin=asyncio.subprocess.DEVNULL,
            **streams,
        )
        self._children.append(child)
        return child

    async def launch(self, bot):
        self.options |= bot.settings
        for command in bot.commands:
            await self.spawn(*command)
        await until(lambda: len(self.slack.sockets) == len(bot.commands), patience_s=60)
        if SERVE in bot.commands:
            self._redis_pids = [(await self.stores.redis.info("server"))["process_id"]]

    async def warm_up(self):
        """A first request loads code and opens connections, in whichever process gets it."""
        questions = [await self.mention("Hello", channel=f"C0WARM{n}") for n in range(3)]
        await until(lambda: all(map(self.slack.replies, questions)))
        await asyncio.sleep(0.5)

    async def stop(self):
        children, self._children = self._children, []
        for child in children:
            with suppress(ProcessLookupError):
                child.terminate()
        for child in children:
            await child.wait()
        await until(lambda: not self.slack.sockets)

    def cpu_s(self):
        return sum(sum(process.cpu_times()[:2]) for process in self._counted())

    def megabytes(self):
        return sum(process.memory_info().rss for process in self._counted()) / 1e6

    async def stored_bytes(self):
        """Of conversations."""
        redis = self.stores.redis
        return sum([await redis.memory_usage(name, samples=0) for name in await redis.keys(key("c", "*"))])

    def _counted(self):
        roots = [psutil.Process(child.pid) for child in self._children]
        helpers = [helper for root in roots for helper in root.children(recursive=True)]
        return [*roots, *helpers, *map(psutil.Process, self._redis_pids)]


@asynccontextmanager
async def open_stage(bot=None, *, rate_factor=NO_LIMITS, **settings):
    async with AsyncExitStack() as stack:
        data_dir = Path(stack.enter_context(TemporaryDirectory()))
        fakes = FakeSlack(rate_factor=rate_factor, latency_s=SLACK_LATENCY_S), FakeModel()
        slack, model = [await stack.enter_async_context(fake.serve()) for fake in fakes]
        redis = SimpleNamespace(url=await stack.enter_async_context(embedded_redis(data_dir)))
        stage = Stage(slack, model, redis, data_dir)
        stage.stores = await stack.enter_async_context(open_stores(Settings(**stage.options)))
        stage.options |= settings
        stack.push_async_callback(stage.stop)
        if bot:
            await stage.launch(bot)
            await stage.warm_up()
        yield stage


def since_ms(began):
    return 1000 * (time.monotonic() - began)
