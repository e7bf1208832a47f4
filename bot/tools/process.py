"""Run a program and collect what it prints. However the run ends, nothing that it started is left behind."""

import asyncio
import os
import signal
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from subprocess import DEVNULL, PIPE, STDOUT

MAX_OUTPUT_BYTES = 1 << 20
CHECK_INTERVAL_S = 0.5
PROGRESS_LINES = 5

# Takes the process's id, and names the limit that it has passed, if any.
Watchdog = Callable[[int], Awaitable[str]]


@dataclass(frozen=True)
class Finished:
    exit_code: int
    output: bytes  # Standard output and standard error, in the order they were written.
    limit_passed: str = ""  # Why the program was killed, if it was.

    @property
    def text(self) -> str:
        return self.output.decode(errors="replace")


class _Collector(asyncio.SubprocessProtocol):
    """Not streams, which report an exit only once background jobs have closed the pipe."""

    def __init__(self, max_bytes: int, progress: Callable[[str], None] | None) -> None:
        self.max_bytes, self.progress = max_bytes, progress
        self.output = bytearray()
        self.ended, self.closed = asyncio.Event(), asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        assert isinstance(data, bytes)
        self.output += data[: self.max_bytes + 1 - len(self.output)]
        if len(self.output) > self.max_bytes:
            self.ended.set()
        elif self.progress:
            lines = self.output[-1000:].decode(errors="replace").splitlines()
            self.progress("\n".join(lines[-PROGRESS_LINES:]))

    def process_exited(self) -> None:
        self.ended.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()


async def run_process(
    command: Sequence[str],
    *,
    env: Mapping[str, str],
    timeout_s: float,
    max_bytes: int = MAX_OUTPUT_BYTES,
    progress: Callable[[str], None] | None = None,
    watchdog: Watchdog | None = None,
) -> Finished:
    # A session of its own: no way to the bot's terminal, and one process group to kill.
    transport, collector = await asyncio.get_running_loop().subprocess_exec(
        lambda: _Collector(max_bytes, progress),
        *command,
        env=env,
        stdin=DEVNULL,
        stdout=PIPE,
        stderr=STDOUT,
        start_new_session=True,
    )
    pid, limit_passed = transport.get_pid(), ""
    try:
        async with asyncio.timeout(timeout_s):
            while not limit_passed and not await _happens(collector.ended, CHECK_INTERVAL_S):
                limit_passed = await watchdog(pid) if watchdog else ""
    except TimeoutError:
        limit_passed = f"{timeout_s:g} s"
    finally:
        with suppress(ProcessLookupError, PermissionError):  # macOS refuses to signal a group of zombies.
            os.killpg(pid, signal.SIGKILL)
        try:
            await _happens(collector.closed, 1)
        finally:
            transport.close()
    if len(collector.output) > max_bytes:
        limit_passed = f"{max_bytes:,} bytes of output"
    code = transport.get_returncode()
    return Finished(-signal.SIGKILL if code is None else code, bytes(collector.output), limit_passed)


async def _happens(event: asyncio.Event, within_s: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(within_s):
            await event.wait()
    return event.is_set()
