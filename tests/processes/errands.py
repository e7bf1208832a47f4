"""Tools that leave a trace of each run, for workers in other processes."""

import asyncio
import os
from pathlib import Path

from bot.agent.tool import tool


def runs(path):
    """The id of the process behind each run of an errand."""
    return [int(pid) for pid in path.read_text().split()] if path.exists() else []


def finish(path):
    Path(f"{path}.finish").touch()


def _begin(path):
    with Path(path).open("a") as trace:
        print(os.getpid(), file=trace)


async def _errand(path, seconds):
    _begin(path)
    for _ in range(round(seconds * 20)):
        if await asyncio.to_thread(Path(f"{path}.finish").exists):
            break
        await asyncio.sleep(0.05)
    return "The errand is done."


@tool(repeatable=True, timeout_s=120)
async def look_up(path: str, seconds: float = 100) -> str:
    """Safe to repeat. Takes this long, unless told to finish."""
    return await _errand(path, seconds)


@tool(timeout_s=120)
async def pay(path: str, seconds: float = 100) -> str:
    """Not safe to repeat. Takes this long, unless told to finish."""
    return await _errand(path, seconds)
