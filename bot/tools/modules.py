"""Find the operator's own tools. A module that is broken or holds none is named in one line."""

import re
import sys
import traceback
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

from bot.agent.tool import Tool
from bot.errors import SetupError


def load_tools(source: str) -> list[Tool]:
    """Every tool in a module, given by its dotted name or as the path of a .py file."""
    try:
        module = _import(source)
    except (Exception, SystemExit) as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.name == "<module>"]
        place = f" at {frames[-1].filename}:{frames[-1].lineno}" if frames else ""
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        raise SetupError(
            f"TOOL_MODULES: {source} cannot be loaded ({cause}{place}). Fix or remove it."
        ) from None
    tools = [value for value in vars(module).values() if isinstance(value, Tool)]
    if not tools:
        raise SetupError(f"TOOL_MODULES: {source} has no tools. Mark a function with bot.agent.tool's @tool.")
    for name in (tool.spec.name for tool in tools):
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
            raise SetupError(f"TOOL_MODULES: models refuse the name {name!r}. Use up to 64 ASCII characters.")
    return tools


def _import(source: str) -> ModuleType:
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)  # Last, so that a stray file cannot stand in for a library.
    if not source.endswith(".py"):
        return import_module(source)
    path = Path(source).expanduser().resolve()
    spec = spec_from_file_location(re.sub(r"\W", "_", str(path)), path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
