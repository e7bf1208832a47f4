"""The `fetch_url` tool. Its result holds only what the page holds, since URLs in it need no approval."""

import asyncio
import re
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import Field

from bot.agent.tool import Output, Tool, tool
from bot.errors import SetupError

PART_CHARS = 15_000


def fetch_tool(private_hosts: Sequence[str], resolver: Callable[..., Any] | None = None) -> Tool:
    allowed = {origin for host in private_hosts for origin in _origins(host)}

    @tool(approval="unseen_url", repeatable=True)
    async def fetch_url(
        url: Annotated[str, Field(description="An http or https URL")],
        start: Annotated[int, Field(ge=0, description="Where to go on reading a long page")] = 0,
    ) -> Output:
        """Read a web page, JSON or plain text. Give a URL exactly as you saw it: any other needs approval."""
        await asyncio.to_thread(import_module, "bot.tools.download")
        from bot.tools.download import read_url

        return Output(_part(await read_url(url, allowed, resolver), start), external=True)

    return fetch_url


def _origins(entry: str) -> list[tuple[str, int]]:
    try:
        parts = urlsplit(f"//{entry}")
        if parts.hostname and parts.netloc == entry and not {"*", "@"} & set(entry):
            return [(parts.hostname, port) for port in ([parts.port] if parts.port else [80, 443])]
    except ValueError:
        pass
    raise SetupError(
        f"FETCH_PRIVATE_HOSTS: {entry!r} is not a host. Write it as wiki.corp or wiki.corp:8080."
    )


def _part(text: str, start: int) -> str:
    part = text[start : start + PART_CHARS]
    if start + PART_CHARS >= len(text):
        return part or "[No text here.]"
    if words := re.match(r"(?s).{1000,}[\s\"]", part):  # Half a URL could name another host.
        part = words[0]
    return f"{part}\n[The page has {len(text):,} characters. To go on, pass start={start + len(part)}.]"
