"""Gather the tools that the operator chose. What is left out is never started; a misspelling is an error."""

import asyncio
import re
from collections.abc import AsyncIterator, Collection, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from difflib import get_close_matches
from fnmatch import fnmatchcase
from importlib import import_module
from typing import TYPE_CHECKING

from bot.agent.tool import Tool
from bot.config import Settings
from bot.errors import SetupError
from bot.store.chores import in_background
from bot.tools.clock import get_current_time
from bot.tools.holidays import get_public_holidays
from bot.tools.mcp_config import ServerConfig, prefix_of, read_servers
from bot.tools.modules import load_tools
from bot.tools.python import run_python
from bot.tools.sandbox import ConversationFiles, Sandbox, probe
from bot.tools.shell import host_bash, sandboxed_bash
from bot.tools.web import fetch_tool

if TYPE_CHECKING:
    from bot.tools.mcp import McpServer

MCP_START_S = 5
# Settings may name these even where they are absent, as some are in the terminal.
OPTIONAL_TOOLS = (
    *("bash", "read_channel", "read_message", "search_slack", "attach_file", "read_file"),
    *("schedule", "list_schedules", "cancel_schedule", "remember", "forget"),
)


class Toolbox:
    """`tools` and `off` are changed in place as MCP servers come and go, so a reference stays current."""

    def __init__(self, settings: Settings, host_shell: bool) -> None:
        self._settings, self._host_shell = settings, host_shell
        self._local: dict[str, Tool] = {}
        self.servers: list[McpServer] = []
        self._tools: dict[str, Tool] = {}
        self.tools: Mapping[str, Tool] = self._tools
        self.off: dict[str, str] = {}  # For each tool or MCP server that is off: why, and how to fix it.
        self.secrets: list[str] = []  # Those of the MCP servers.
        self.sandbox: Sandbox | None = None

    def add(self, *tools: Tool) -> None:
        """Offer more tools, as far as the settings allow."""
        for tool in tools:
            if self._local.setdefault(tool.spec.name, tool) is not tool:
                raise _clash(tool.spec.name)
        self._refresh()

    async def wait_for_servers(self, patience_s: float) -> None:
        """Until each MCP server has been tried once, or the time is up."""
        with suppress(TimeoutError):
            async with asyncio.timeout(patience_s):
                for server in self.servers:
                    await server.tried.wait()

    def _wants(self, name: str) -> bool:
        return not self._settings.tools or _matches(name, self._settings.tools)

    def _wants_server(self, server: str) -> bool:
        return any(_may_match(pattern, server) for pattern in self._settings.tools or ["*"])

    def _refresh(self) -> None:
        self._tools.clear()
        for tool in (*self._local.values(), *(tool for server in self.servers for tool in server.tools)):
            if self._wants(tool.spec.name):
                self._tools.setdefault(tool.spec.name, self._with_approval(tool))
        for server in self.servers:
            self.off.pop(label := f"MCP server {server.name}", None)
            if server.problem:
                self.off[label] = server.problem

    def _with_approval(self, tool: Tool) -> Tool:
        name, approval = tool.spec.name, tool.spec.approval
        if _matches(name, self._settings.require_approval) or (name == "bash" and self._host_shell):
            approval = "always"
        elif _matches(name, self._settings.skip_approval):
            approval = "never"
        return replace(tool, spec=tool.spec.model_copy(update={"approval": approval}))

    async def _add_bash(self, files: ConversationFiles) -> None:
        if "bash" in self._local:
            raise _clash("bash")
        if not self._wants("bash"):
            return
        if self._host_shell:
            self.add(host_bash({*self._settings.secrets(), *self.secrets}))
        elif problem := await probe(self._settings):
            self.off["bash"] = problem
        else:
            self.sandbox = Sandbox(self._settings, files)
            self.add(sandboxed_bash(self.sandbox))

    @asynccontextmanager
    async def _connected(self, configs: Mapping[str, ServerConfig]) -> AsyncIterator[None]:
        if configs:
            await asyncio.to_thread(import_module, "bot.tools.mcp")
            from bot.tools.mcp import McpServer

            self.servers += (McpServer(name, config, self._refresh) for name, config in configs.items())
        async with in_background(*(server.stay_connected() for server in self.servers)):
            await self.wait_for_servers(MCP_START_S)
            self._refresh()
            yield

    def _check_names(self, servers: Collection[str]) -> None:
        remote = [tool.spec.name for server in self.servers for tool in server.tools]
        for name in self._local.keys() & remote:
            raise _clash(name)
        known = [*self._local, *remote, *OPTIONAL_TOOLS]
        unlisted = set(servers) - {server.name for server in self.servers if server.tools}
        for setting in ("tools", "require_approval", "skip_approval"):
            patterns = getattr(self._settings, setting)
            for pattern in () if patterns == ("none",) else patterns:
                if not (
                    any(fnmatchcase(name, pattern) for name in known)
                    or any(_may_match(pattern, server) for server in unlisted)
                ):
                    similar = get_close_matches(pattern, known, n=1)
                    fix = (
                        f"Did you mean {similar[0]}?"
                        if similar
                        else f"Choose from {', '.join(sorted({*known}))}."
                    )
                    raise SetupError(f"{setting.upper()}: no tool matches {pattern!r}. {fix}")


@asynccontextmanager
async def open_toolbox(
    settings: Settings, extra: Sequence[Tool], files: ConversationFiles, *, host_shell: bool = False
) -> AsyncIterator[Toolbox]:
    toolbox = Toolbox(settings, host_shell)
    toolbox.add(
        get_current_time, get_public_holidays, run_python, fetch_tool(settings.fetch_private_hosts), *extra
    )
    for source in settings.tool_modules:
        toolbox.add(*load_tools(source))  # On the main thread, where a module expects to be imported.
    servers = read_servers(settings.mcp_config, toolbox._wants_server) if settings.mcp_config else {}
    configs = {name: config for name, config in servers.items() if config}
    toolbox.secrets += dict.fromkeys(secret for config in configs.values() for secret in config.secrets())
    await toolbox._add_bash(files)
    async with toolbox._connected(configs):
        toolbox._check_names(servers)
        yield toolbox


def _matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _may_match(pattern: str, server: str) -> bool:
    """Whether a pattern could match a tool of a server that has not been asked for its list."""
    prefix, literal = prefix_of(server), re.split(r"[*?\[]", pattern)[0]
    return literal.startswith(prefix) or (literal != pattern and prefix.startswith(literal))


def _clash(name: str) -> SetupError:
    return SetupError(f"TOOL_MODULES: there are two tools named {name!r}. Rename yours.")
