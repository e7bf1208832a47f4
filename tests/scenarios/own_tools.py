"""Tools that tests can watch and hold. The bot loads this as it would an operator's module."""

import asyncio
import os
from pathlib import Path

from bot.agent.tool import CallContext, tool
from tests.fakes.slack import BOT_TOKEN


@tool(approval=True)
def deploy(target: str) -> str:
    """Append a line to the file `target`."""
    with Path(target).open("a") as file:
        file.write("deployed\n")
    return "Deployed."


@tool
async def wait_for(call: CallContext, path: str) -> str:
    """Run until `path` exists. Leaves `path.started` and, if cancelled, `path.cancelled`."""
    await asyncio.to_thread(Path(f"{path}.started").touch)
    call.progress("step 1 of 2")
    try:
        while not await asyncio.to_thread(os.path.exists, path):  # noqa: ASYNC110
            await asyncio.sleep(0.01)
    except asyncio.CancelledError:
        await asyncio.to_thread(Path(f"{path}.cancelled").touch)
        raise
    return "It is there."


@tool
def explode() -> str:
    """Raise."""
    raise KeyError("boom")


@tool(timeout_s=0.05)
async def dawdle() -> None:
    """Never finish."""
    await asyncio.Future()


@tool
def environment() -> str:
    """Leak a secret."""
    return f"token={BOT_TOKEN}"
