"""One MCP server's tools. A server that is down or dies costs only its own calls, and is reconnected."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import anyio
import httpx2
import mcp_types as types
from mcp import Client, MCPError, StdioServerParameters, stdio_client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

from bot.agent.tool import CallContext, Tool, ToolError, ToolSpec
from bot.tools.mcp_config import ServerConfig, tool_name

CALL_TIMEOUT_S = 120
ANSWER_TIMEOUT_S = CALL_TIMEOUT_S + 30  # A server may be busy with a call, or still being downloaded.
REFRESH_S = 60
FIRST_RETRY_S, LAST_RETRY_S = 0.25, 30

log = logging.getLogger(__name__)


class McpServer:
    def __init__(self, name: str, config: ServerConfig, changed: Callable[[], None]) -> None:
        self.name, self._config, self._changed = name, config, changed
        self.tools: list[Tool] = []  # Kept while the server is down, so that prompts stay the same.
        self.problem = "It has not answered yet. Its tools will appear when it does."
        self.tried = asyncio.Event()
        self._client: Client | None = None
        self._lost = asyncio.Event()

    async def stay_connected(self) -> None:
        """Run until cancelled. The SDK needs a connection to be opened and closed by one task."""
        loop, delay_s = asyncio.get_running_loop(), FIRST_RETRY_S
        while True:
            started = loop.time()
            try:
                await self._serve()
            except Exception as error:
                if (task := asyncio.current_task()) and task.cancelling():
                    raise asyncio.CancelledError from None  # A fault while closing took its place.
                self._report(_cause(error))
            delay_s = (
                FIRST_RETRY_S if loop.time() - started > LAST_RETRY_S else min(2 * delay_s, LAST_RETRY_S)
            )
            await asyncio.sleep(delay_s)

    async def _serve(self) -> None:
        self._lost = lost = asyncio.Event()
        async with Client(_transport(self._config, lost), read_timeout_seconds=ANSWER_TIMEOUT_S) as client:
            try:
                while not lost.is_set():
                    self.tools = [self._wrap(remote) for remote in await _list_tools(client)]
                    self._client = client
                    self._report(None)
                    with suppress(TimeoutError):
                        async with asyncio.timeout(REFRESH_S):
                            await lost.wait()
            finally:
                self._client = None
            self._report("the connection closed")

    def _report(self, cause: str | None) -> None:
        if cause and not self.problem:
            log.warning("MCP server %s is down: %s", self.name, cause)
        fix = "Check that its command runs by hand" if self._config.command else "Check its url and headers"
        self.problem = f"It is down ({cause}) and is being retried. {fix}." if cause else ""
        self.tried.set()
        self._changed()

    def _wrap(self, remote: types.Tool) -> Tool:
        hints = remote.annotations
        harmless = self._config.trust_read_only_hints and bool(hints and hints.read_only_hint)
        spec = ToolSpec(
            name=tool_name(self.name, remote.name),
            description=remote.description or remote.title or "",
            parameters={"properties": {}} | remote.input_schema,  # OpenAI refuses an object without them.
            strict=False,
            approval="never" if harmless else "always",
            timeout_s=CALL_TIMEOUT_S,
        )
        return Tool(
            spec, lambda call, arguments: self._call(remote.name, arguments, call, harmless), harmless
        )

    async def _call(self, name: str, arguments: dict[str, Any], call: CallContext, harmless: bool) -> str:
        async def progress(progress: float, total: float | None, message: str | None) -> None:
            call.progress(message or (f"{progress:g} of {total:g}" if total else f"{progress:g}"))

        down = ToolError(f"The MCP server {self.name} is down.", type="unavailable", retryable=True)
        client, lost = self._client, self._lost
        if client is None or lost.is_set():
            raise down
        try:
            result = await client.call_tool(name, arguments, progress_callback=progress)
        except (ConnectionClosedError, SessionNotFoundError) as error:
            lost.set()
            if isinstance(error, SessionNotFoundError) or isinstance(error.__cause__, httpx2.ConnectError):
                raise down from None
            message = f"The MCP server {self.name} went away during the call, which may have taken effect."
            raise ToolError(message, type="unavailable", retryable=harmless) from None
        except MCPError as error:
            raise ToolError(str(error), type="mcp_error") from None
        text = "\n".join(map(_text, result.content))
        if result.is_error:
            raise ToolError(text)
        return text or result.model_dump_json(include={"structured_content"}, exclude_none=True)


@asynccontextmanager
async def _transport(config: ServerConfig, lost: asyncio.Event) -> AsyncIterator[Any]:
    """The SDK's transport, watched: its client tells no one when the server hangs up between calls."""
    async with AsyncExitStack() as stack:
        if config.command:
            parameters = StdioServerParameters(**config.model_dump(include={"command", "args", "env", "cwd"}))
            # A server's log may quote messages and secrets, which ours must not.
            nowhere = stack.enter_context(await asyncio.to_thread(lambda: Path(os.devnull).open("w")))  # noqa: SIM115
            transport = stdio_client(parameters, errlog=nowhere)
        elif config.type == "sse":
            transport = sse_client(config.url, headers=config.headers)
        else:
            timeout = httpx2.Timeout(30, read=ANSWER_TIMEOUT_S)
            http = await asyncio.to_thread(httpx2.AsyncClient, headers=config.headers, timeout=timeout)
            await stack.enter_async_context(http)
            transport = streamable_http_client(config.url, http_client=http, keep_open_on_network_error=True)
        incoming, outgoing = await stack.enter_async_context(transport)
        send, receive = anyio.create_memory_object_stream[Any]()

        async def relay() -> None:
            with send, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                async for message in incoming:
                    await send.send(message)
            lost.set()

        stack.callback(asyncio.create_task(relay()).cancel)
        yield stack.enter_context(receive), outgoing


async def _list_tools(client: Client) -> list[types.Tool]:
    tools: dict[str, types.Tool] = {}
    cursors = {""}
    page = await client.list_tools(cache_mode="refresh")
    while True:
        tools |= {tool.name: tool for tool in page.tools}
        if (cursor := page.next_cursor or "") in cursors:
            return [tools[name] for name in sorted(tools)]
        cursors.add(cursor)
        page = await client.list_tools(cursor=cursor, cache_mode="refresh")


def _text(block: types.ContentBlock) -> str:
    match block:
        case (
            types.TextContent(text=text)
            | types.EmbeddedResource(resource=types.TextResourceContents(text=text))
        ):
            return text
        case types.ResourceLink():
            return f"{block.name}: {block.uri}"
    return f"[{block.type} left out: only text can be shown]"


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    # The words of other errors may quote the URL, and a token in it.
    words = str(error) if isinstance(error, MCPError | OSError) else ""
    return " ".join(words.split())[:150] or type(error).__name__
