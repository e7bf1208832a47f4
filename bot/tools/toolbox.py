"""Gather the tools that the operator chose."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

from bot.agent.tool import Tool
from bot.config import Settings
from bot.tools.clock import get_current_time
from bot.tools.holidays import get_public_holidays


@dataclass
class Toolbox:
    tools: Mapping[str, Tool]
    off: dict[str, str] = field(default_factory=dict)
    secrets: list[str] = field(default_factory=list)
    sandbox: Any = None


@asynccontextmanager
async def open_toolbox(
    settings: Settings, extra: Sequence[Tool], files: Any, *, host_shell: bool = False
) -> AsyncIterator[Toolbox]:
    tools = [get_current_time, get_public_holidays, *extra]
    yield Toolbox({t.spec.name: t for t in tools if not settings.tools or t.spec.name in settings.tools})
