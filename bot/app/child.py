"""The tool worker that `serve` brings along. It is restarted if it dies, and leaves when its parent does."""

import asyncio
import logging
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress

from bot.errors import SetupError

READY = b"ready"
RESTART_AFTER_S = 1
RETRY_START_AFTER_S = 5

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
        while self._process.poll() is None and await self._read():
            pass

    async def stop(self) -> None:
        with suppress(OSError):  # It is closed already.
            self._link.shutdown(socket.SHUT_WR)
        await asyncio.to_thread(self._process.wait)
        self._link.close()

    async def _read(self) -> bytes:
        try:
            return await asyncio.get_running_loop().sock_recv(self._link, 4096)
        except OSError:
            return b""


async def supervise(child: Child) -> None:
    """Keep a worker running, from this one on, until cancelled."""
    try:
        while True:
            await child.ended()
            log.error("the tool worker died; starting another")
            await child.stop()
            await asyncio.sleep(RESTART_AFTER_S)
            try:
                child = Child()
                await child.ready()
            except (SetupError, OSError) as error:
                log.error("%s", error)
                await asyncio.sleep(RETRY_START_AFTER_S)
    finally:
        await child.stop()


def follow_parent(descriptor: int) -> Callable[[bytes], None]:
    """In the child: stop when the parent goes. Returns the way to report to it."""
    os.set_inheritable(descriptor, False)

    def parent_left() -> None:
        asyncio.get_running_loop().remove_reader(descriptor)
        signal.raise_signal(signal.SIGTERM)

    def report(words: bytes) -> None:
        with suppress(BrokenPipeError):
            os.write(descriptor, words)

    asyncio.get_running_loop().add_reader(descriptor, parent_left)
    return report
