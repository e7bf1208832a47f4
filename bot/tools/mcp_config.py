"""Read the `mcpServers` JSON that other clients read. An error names the entry, never its value."""

import json
import os
import re
from collections.abc import Callable, Iterator
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from bot import envfile
from bot.errors import SetupError

VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")
SECRET_NAME = re.compile(r"(?i)key|token|secret|pass|auth|credential|cookie|dsn|(\b|_)pat\b")
SECRET_VALUE = re.compile(r"://[^/\s]*:[^/\s]*@|^(?=.*\d)[\w.+=-]{20,}$")  # A password in a URL, or a token.
MIN_SECRET_CHARS = 8  # Redacting a value such as "true" would only garble answers.


class ServerConfig(BaseModel, frozen=True, coerce_numbers_to_str=True):
    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    cwd: str | None = None
    url: str = ""
    headers: dict[str, str] = {}
    type: Literal["stdio", "http", "streamable-http", "streamableHttp", "sse"] | None = None
    trust_read_only_hints: bool = Field(False, alias="trustReadOnlyHints")
    variables: dict[str, str] = {}  # Those that were expanded in the other fields.

    def secrets(self) -> Iterator[str]:
        for name, value in (*self.env.items(), *self.headers.items(), *self.variables.items()):
            if SECRET_NAME.search(name) or SECRET_VALUE.search(value):
                bare = value.rpartition(" ")[2]  # As in "Bearer TOKEN".
                yield from (secret for secret in (value, bare) if len(secret) >= MIN_SECRET_CHARS)


def prefix_of(server: str) -> str:
    """What the names of a server's tools begin with."""
    name = re.sub(r"[^A-Za-z0-9-]+", "_", server).strip("_")
    if not name[:1].isalpha():
        name = f"mcp_{name}"
    return name[:30].rstrip("_") + "__"


def tool_name(server: str, tool: str) -> str:
    """A name that every model API takes. One that had to be altered ends in a hash, to stay unique."""
    name = prefix_of(server) + tool
    if re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
        return name
    return f"{re.sub(r'[^A-Za-z0-9_-]', '_', name)[:55]}_{sha256(tool.encode()).hexdigest()[:8]}"


def read_servers(path: Path, wanted: Callable[[str], bool]) -> dict[str, ServerConfig | None]:
    """Every server in the file, with None for those that are disabled or not wanted."""
    try:
        document = json.loads(path.expanduser().read_bytes())
    except OSError as error:
        raise SetupError(f"MCP_CONFIG: cannot read {path}: {error.strerror}. Correct the path.") from None
    except ValueError as error:
        raise SetupError(f"MCP_CONFIG: {path} is not valid JSON: {error}.") from None
    entries = document.get("mcpServers") if isinstance(document, dict) else None
    if not isinstance(entries, dict) or not all(isinstance(entry, dict) for entry in entries.values()):
        raise SetupError(f'MCP_CONFIG: {path} must have the form {{"mcpServers": {{"NAME": {{...}}}}}}.')
    prefixes: dict[str, str] = {}
    for name in entries:
        if (other := prefixes.setdefault(prefix_of(name), name)) != name:
            raise SetupError(
                f"MCP_CONFIG: the servers {other!r} and {name!r} are named too alike. Rename one."
            )
    return {
        name: _parse(name, entry) if wanted(name) and not entry.get("disabled") else None
        for name, entry in entries.items()
    }


def _parse(name: str, entry: dict[str, Any]) -> ServerConfig:
    environment, used = envfile.read() | dict(os.environ), {}

    def value_of(match: re.Match[str]) -> str:
        variable, default = match.groups()
        if (value := environment.get(variable) or default) is None:
            raise SetupError(f"MCP_CONFIG: the server {name!r} needs the variable {variable}. Set it.")
        used[variable] = value
        return match[2] if value is default else json.dumps(value)[1:-1]  # The default is JSON already.

    expanded = json.loads(VARIABLE.sub(value_of, json.dumps(entry)))
    try:
        config = ServerConfig.model_validate(expanded | {"variables": used})
    except ValidationError as error:
        fault = error.errors()[0]
        raise SetupError(f"MCP_CONFIG: {fault['loc'][0]} of the server {name!r}: {fault['msg']}.") from None
    if bool(config.command) == config.url.startswith(("http://", "https://")):
        raise SetupError(f'MCP_CONFIG: give the server {name!r} either a "command" or an http(s) "url".')
    return config
