"""The bot as real processes on a real Redis, between a fake Slack and a fake model."""

import asyncio
import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from bot.app.stores import open_stores
from bot.config import Settings
from bot.store.chores import in_background, repeat
from tests.fakes.model import FakeModel
from tests.fakes.slack import FakeSlack
from tests.scenarios.world import World, until

PATIENCE_S = 60  # A loaded machine takes a while to start a process.
RESEND_S = 3  # How often Slack sends again what was not acknowledged.
TOOLS = Path(__file__).with_name("errands.py")


class Process:
    def __init__(self, command, log, **options):
        self.log = log
        with log.open("w") as output:
            self._popen = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, **options
            )
        self.pid = self._popen.pid

    @property
    def status(self):
        return self._popen.poll()

    def send(self, number):
        self._popen.send_signal(number)

    async def says(self, words):
        await until(lambda: words in self.log.read_text() or self.status is not None, PATIENCE_S)
        assert words in self.log.read_text(), self.log.read_text()
        return self

    async def end(self, number=signal.SIGKILL):
        self.send(number)
        return await self.ended()

    async def ended(self):
        await until(lambda: self.status is not None, PATIENCE_S)
        return self.status


class RealRedis:
    def __init__(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self._port = probe.getsockname()[1]
        self.url = f"redis://127.0.0.1:{self._port}/0"
        self._folder = folder

    async def start(self):
        program = shutil.which("redis-server") or "valkey-server"
        options = f"--bind 127.0.0.1 --port {self._port} --appendonly yes --appendfsync always".split()
        self._process = Process(
            [program, *options, "--save", ""], self._folder / "redis.out", cwd=self._folder
        )
        await self._process.says("Ready to accept")

    async def kill(self):
        await self._process.end()


class Cluster(World):
    def __init__(self, slack, model, redis, folder):
        super().__init__(slack, model, redis, folder / "data")
        self.options |= {"tool_modules": str(TOOLS), "messages_per_minute": 10_000}
        self.folder = folder
        self.started = []

    def spawn(self, *arguments):
        settings = {name.upper(): str(value) for name, value in self.options.items() if value}
        process = Process(
            [sys.executable, "-X", "faulthandler", "-m", "bot", *arguments],
            self.folder / f"{len(self.started):03}-{arguments[0]}.log",
            cwd=self.folder,
            env={"PATH": os.environ["PATH"], "PYTHONPATH": str(Path(__file__).parents[2]), **settings},
        )
        self.started.append(process)
        return process

    async def serve(self, *arguments):
        sockets = set(self.slack.sockets)
        process = await self.spawn("serve", *arguments).says("serving")
        await until(lambda: set(self.slack.sockets) - sockets)
        return process

    async def worker(self):
        return await self.spawn("worker").says("worker ready")

    async def stop(self):
        for process in self.started:
            process.send(signal.SIGCONT)
            process.send(signal.SIGTERM)
        try:
            await asyncio.gather(*(process.ended() for process in self.started))
        finally:
            for process in self.started:
                process.send(signal.SIGKILL)


def is_running(pid):
    """An orphan that has ended can stay a zombie, where nothing reaps it."""
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


@asynccontextmanager
async def open_cluster(folder, **slack_options):
    async with AsyncExitStack() as stack:
        slack = await stack.enter_async_context(FakeSlack(rate_factor=100, **slack_options).serve())
        model = await stack.enter_async_context(FakeModel().serve())
        await stack.enter_async_context(in_background(repeat(slack.retry, rest_s=RESEND_S)))
        redis = RealRedis(folder)
        await redis.start()
        stack.push_async_callback(redis.kill)
        cluster = Cluster(slack, model, redis, folder)
        cluster.stores = await stack.enter_async_context(open_stores(Settings(**cluster.options)))
        stack.push_async_callback(cluster.stop)
        yield cluster
