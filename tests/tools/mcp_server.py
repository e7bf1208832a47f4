"""A real MCP server, made with the SDK: over stdio, or over HTTP on the socket whose descriptor is given."""

import os
import socket
import sys

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp_types import ToolAnnotations

server = MCPServer("test")


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
async def add(a: int, b: int, context: Context) -> int:
    """Add two numbers."""
    await context.report_progress(1, 2, "adding")
    return a + b


@server.tool(name="env.read")
def environment() -> str:
    return str(dict(os.environ))


@server.tool()
def pid() -> int:
    return os.getpid()


@server.tool()
def die() -> None:
    os._exit(1)


async def guarded(scope, receive, send):
    if scope["type"] == "http" and (b"authorization", b"Bearer s3cret-value") not in scope["headers"]:
        await send({"type": "http.response.start", "status": 401})
        await send({"type": "http.response.body"})
    else:
        await app(scope, receive, send)


if len(sys.argv) > 1:
    import uvicorn

    app = server.streamable_http_app()
    uvicorn.Server(uvicorn.Config(guarded)).run([socket.socket(fileno=int(sys.argv[1]))])
else:
    server.run()
