"""A limit on silence that costs no timer per token, and that never fires while the consumer has control."""

import asyncio
from typing import Self

from bot.models.errors import Cause, Failure


class Watchdog:
    def __init__(self, limit_s: float) -> None:
        self._limit_s = limit_s
        self._loop = asyncio.get_running_loop()
        self._waiter: asyncio.Task[object] | None = None
        self._fired = False

    def wait(self) -> None:
        self._waiter, self._since = asyncio.current_task(self._loop), self._loop.time()

    def rest(self) -> None:
        self._waiter = None

    def __enter__(self) -> Self:
        self.wait()
        self._timer = self._loop.call_later(self._limit_s, self._check)
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        self._timer.cancel()
        if self._fired and self._waiter and not self._waiter.uncancel():  # Else someone else cancelled too.
            raise Failure(Cause.STALLED) from None

    def _check(self) -> None:
        silent_s = self._loop.time() - self._since if self._waiter else 0
        if self._waiter and silent_s >= self._limit_s:
            self._fired = self._waiter.cancel()
        else:
            self._timer = self._loop.call_later(self._limit_s - silent_s, self._check)
