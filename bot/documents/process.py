"""Strangers' files are parsed in a short-lived process, away from the bot's memory and environment."""

import asyncio
import os
import sys
from asyncio.subprocess import DEVNULL, PIPE
from contextlib import suppress
from functools import lru_cache
from pathlib import PurePath
from urllib.parse import quote

from bot.documents.content import MAX_BYTES, MEGABYTE, TOO_COMPLEX, Picture, Text, Unreadable

TIMEOUT_S = 60
MAX_PROCESSES = 2


async def read(name: str, media_type: str, data: bytes, *, timeout_s: float = TIMEOUT_S) -> Text | Picture:
    """The file's content. Its bytes decide what it is; the name and media type only settle doubts."""
    if not data:
        raise Unreadable("it is empty")
    if len(data) > MAX_BYTES:
        raise Unreadable(f"it is larger than {MAX_BYTES // MEGABYTE} MB")
    try:
        async with _slots(asyncio.get_running_loop()), asyncio.timeout(timeout_s):
            kind, body = await _convert(data, _argument(media_type), _argument(PurePath(name).suffix))
    except TimeoutError:
        raise Unreadable(f"reading it took more than {timeout_s:g} seconds") from None
    if kind == "error":
        raise Unreadable(body.decode())
    return Text(body.decode()) if kind == "text" else Picture(kind, body)


def _argument(text: str) -> str:
    return quote(text.lower()[:100], errors="replace")


@lru_cache(maxsize=1)
def _slots(loop: asyncio.AbstractEventLoop) -> asyncio.Semaphore:
    """A semaphore belongs to one event loop."""
    return asyncio.Semaphore(MAX_PROCESSES)


async def _convert(data: bytes, media_type: str, suffix: str) -> tuple[str, bytes]:
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "bot.documents.convert", media_type, suffix),
        stdin=PIPE,
        stdout=PIPE,
        stderr=DEVNULL,  # Parsers quote the file in their warnings.
        env={"PYTHONPATH": os.pathsep.join(sys.path)},
    )
    try:
        output, _ = await process.communicate(data)
    except asyncio.CancelledError:
        with suppress(ProcessLookupError):
            process.kill()
        await process.communicate()
        raise
    if process.returncode:
        raise Unreadable(TOO_COMPLEX)
    kind, _, body = output.partition(b"\n")
    return kind.decode(), body
