"""Timers, as those who set them see the task engine."""

from datetime import datetime
from typing import Protocol


class Timers(Protocol):
    async def set_timer(self, name: str, *arguments: str, key: str, at: datetime) -> None:
        """Have the handler of this name called then, once per key, and again until it succeeds."""

    async def cancel(self, key: str) -> None: ...
