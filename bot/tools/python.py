"""Python for sums, dates and small data. It needs no approval because it can reach nothing."""

import ast
import asyncio
from importlib import import_module
from typing import Annotated

from pydantic import Field

from bot.agent.text import clip
from bot.agent.tool import ToolError, tool

MAX_SECONDS = 5
MAX_MEMORY_BYTES = 64 << 20
MAX_OUTPUT_BYTES = 1 << 20


@tool(repeatable=True)
async def run_python(code: Annotated[str, Field(max_length=100_000)]) -> str:
    """Run Python for exact arithmetic, dates and small data. Returns what it prints, and its last expression.

    A subset of Python: it has math, decimal, statistics, datetime, re, json, csv and random, but no yield,
    fractions, zoneinfo, third-party packages, files or network. Nothing lasts between calls.
    Limits: 5 s, 64 MB.
    """
    await asyncio.to_thread(import_module, "pydantic_monty")
    from pydantic_monty import AsyncMonty, CollectString, MontyError, MontyRuntimeError, MontySyntaxError

    program = await asyncio.to_thread(_printing_its_value, code)
    printed = CollectString(MAX_OUTPUT_BYTES)
    try:
        # A process for each call: it starts in milliseconds, and an idle worker holds none.
        async with (
            AsyncMonty(max_processes=1, request_timeout=2 * MAX_SECONDS) as monty,
            monty.checkout(
                limits={"max_feed_duration_secs": MAX_SECONDS, "max_memory": MAX_MEMORY_BYTES},
                os_policy={"sleep": "zero"},
            ) as session,
        ):
            await session.feed_run(program, print_callback=printed)
    except MontyError as error:
        fault = error.display() if isinstance(error, MontyRuntimeError | MontySyntaxError) else str(error)
        raise ToolError(clip(printed.output, 800) + clip(fault, 1000), type="python_error") from None
    return printed.output or "The code ran and printed nothing."


def _printing_its_value(code: str) -> str:
    """Have the last expression turned into text inside the limits: a small value can have a vast repr."""
    try:
        body = ast.parse(code).body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise ToolError(f"SyntaxError: {error}", type="python_error") from None
    if not body or not isinstance(last := body[-1], ast.Expr):
        return code
    source = code.encode()  # Columns count bytes.
    start = sum(map(len, source.splitlines(keepends=True)[: last.lineno - 1])) + last.col_offset
    return (source[:start] + b"_ = " + source[start:] + b"\nif _ is not None: print(repr(_))").decode()
