"""How commands start: settings, logs, an event loop and signals."""

import asyncio
import gc
import logging
import os
import resource
import signal
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, TypeVar

import uvloop

from bot.config import Settings, load_settings
from bot.logs import Redactor, start_logging

if TYPE_CHECKING:
    from bot.app.stores import Stores

T = TypeVar("T")
OPEN_FILES = 10_240  # Each answer under way holds a few sockets.
LEAVE_WITHIN_S = 25  # Longer than any drain.

log = logging.getLogger(__name__)


def prepare(*, log_level: str | None = None) -> Settings:
    settings = load_settings()
    start_logging(log_level or settings.log_level, Redactor(settings.secrets()))
    return settings


@contextmanager
def loading() -> Iterator[None]:
    """For heavy imports. What they make is never garbage, and scanning it slows the start and the exit."""
    gc.disable()
    yield
    gc.freeze()
    gc.enable()


def endings() -> list[signal.Signals]:
    """The signals that ask a process to leave. Under nohup, a closed terminal is not one."""
    return [
        number for number in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(number) != signal.SIG_IGN
    ]


def until_signalled(service: Callable[[], Awaitable[None]]) -> None:
    """Run a service. SIGTERM or Ctrl-C cancels it, which lets it drain; a second Ctrl-C ends it."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(OPEN_FILES, hard)), hard))

    async def run() -> None:
        task = asyncio.ensure_future(service())

        def leave(number: int) -> None:
            if not task.cancelling():
                log.info("stopping within %d s; a second Ctrl-C quits at once", LEAVE_WITHIN_S)
                task.cancel()
                # A Redis that is away, or a tool's thread, could keep the process for ever.
                signal.alarm(LEAVE_WITHIN_S)
            elif number == signal.SIGINT:
                os._exit(128 + number)

        for number in (signal.SIGINT, *endings()):
            asyncio.get_running_loop().add_signal_handler(number, leave, number)
        with suppress(asyncio.CancelledError):
            await task

    uvloop.run(run())


def with_stores(job: Callable[["Stores"], Awaitable[T]]) -> T:
    from bot.app.stores import open_stores

    async def run() -> T:
        async with open_stores(prepare(log_level="warning")) as stores:
            return await job(stores)

    return asyncio.run(run())
