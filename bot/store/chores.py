"""Work that goes on beside a process's main job. One bad round is logged, and ends nothing."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import Any

log = logging.getLogger(__name__)


async def repeat(chore: Callable[[], Awaitable[object]], *, rest_s: float) -> None:
    while True:
        try:
            await chore()
        except Exception:
            log.exception("a chore failed, and will be tried again")
        await asyncio.sleep(rest_s)


@asynccontextmanager
async def in_background(*chores: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    """Unlike a task group's, these go on until the block has ended, and so through its drain."""
    tasks = [asyncio.create_task(chore) for chore in chores]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        if tasks:
            await asyncio.wait(tasks)
