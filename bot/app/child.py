"""The tool worker that `serve` brings along. It is restarted if it dies, and leaves when its parent does."""

import asyncio
import logging
import os
import signal
import socket
import subprocess
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from bot.config import SetupError

READY = b"ready"
RESTART_AFTER_S = 1

log = logging.getLogger(__name__)


class Child:
    """Parent and child share a socket. The child reports on it, and each sees the other's end as EOF."""

    def __init__(self) -> None:
        self._link, theirs = socket.socketpair()
        self._link.setblocking(False)
        with theirs:
            command = [sys.executable, "-P", "-m", "bot", "worker", "--parent", str(theirs.fileno())]
            # In a session of its own, so that Ctrl-C reaches it only through its parent, in order.
            self._process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, pass_fds=[theirs.fileno()], start_new_session=True
            )

    async def ready(self) -> None:
        if (report := await self._read()) != READY:
            raise SetupError(
                report.decode() or "The tool worker did not start: run `threadbot worker` to see why."
            )

    async def ended(self) -> None:
        while await self._read():
            pass

    async def stop(self) -> None:
        self._link.close()
        await asyncio.to_thread(self._process.wait)

    async def _read(self) -> bytes:
        return await asyncio.get_running_loop().sock_recv(self._link, 4096)


@asynccontextmanager
async def supervised(child: Child) -> AsyncIterator[None]:
    async def supervise() -> None:
        nonlocal child
        while True:
            await child.ended()
            log.error("the tool worker died; starting another")
            await child.stop()
            await asyncio.sleep(RESTART_AFTER_S)
            child = await asyncio.to_thread(Child)

    supervisor = None
    try:
        await child.ready()
        supervisor = asyncio.create_task(supervise())
        yield
    finally:
        if supervisor:
            supervisor.cancel()
        await child.stop()


def follow_parent(descriptor: int) -> Callable[[bytes], object]:
    """In the child: stop when the parent goes. Returns the way to report to it."""
    os.set_inheritable(descriptor, False)

    def parent_left() -> None:
        asyncio.get_running_loop().remove_reader(descriptor)
        signal.raise_signal(signal.SIGTERM)

    asyncio.get_running_loop().add_reader(descriptor, parent_left)
    return lambda report: os.write(descriptor, report)
