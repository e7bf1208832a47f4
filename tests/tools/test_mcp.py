import asyncio
import json
import os
import re
import signal
import socket
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bot.tools.toolbox
from bot.errors import SetupError
from bot.tools.mcp_config import prefix_of, tool_name
from tests.tools.calling import error, text, toolbox, until

pytestmark = pytest.mark.processes

SERVER = str(Path(__file__).with_name("mcp_server.py"))


@pytest.fixture(autouse=True)
def no_wait_at_start_up(monkeypatch):
    monkeypatch.setattr(bot.tools.toolbox, "MCP_START_S", 0)


def with_servers(directory, servers, tools="*__*", **settings):
    path = directory / "mcp.json"
    path.write_text(servers if isinstance(servers, str) else json.dumps({"mcpServers": servers}), "utf-8-sig")
    return toolbox(directory, mcp_config=path, tools=tools, **settings)


@asynccontextmanager
async def http_server(listener):
    fd = listener.fileno()
    process = await asyncio.create_subprocess_exec(sys.executable, SERVER, str(fd), pass_fds=[fd])
    try:
        yield
    finally:
        if process.returncode is None:
            process.kill()
        await process.wait()


async def test_a_stdio_server_is_used_survived_and_reconnected(tmp_path, monkeypatch):
    monkeypatch.setenv("SLACK_BOT_TOKEN", "xoxb-hunter2")
    monkeypatch.setenv("MY_KEY", 'quo"ted-value')
    env = {"KEY": "${MY_KEY}", "ZONE": "${UNSET_ZONE:-Europe/Lisbon}", "DEBUG": 1}
    server = {"command": sys.executable, "args": [SERVER], "env": env, "trustReadOnlyHints": True}
    async with with_servers(tmp_path, {"my calc": server}) as box:
        tools, reports = box.tools, []
        assert "not answered yet" in box.off["MCP server my calc"]
        await until(lambda: not box.off)
        names, add = list(tools), tools["my_calc__add"]
        assert [tool.spec.approval for tool in tools.values()] == ["never", "always", "always", "always"]
        assert not add.spec.strict
        assert await text(add, a=2, b=3, progress=reports.append) == "5"
        assert reports == ["adding"]
        assert (await error(add, a="two"))["type"] == "tool_error"

        environment = await text(tools[tool_name("my calc", "env.read")])
        assert 'quo"ted-value' in environment and "Europe/Lisbon" in environment
        assert "hunter2" not in environment
        assert box.secrets == ['quo"ted-value']

        os.kill(int(await text(tools["my_calc__pid"])), signal.SIGKILL)
        await until(lambda: box.off)
        assert list(tools) == names
        assert (await error(add, a=1, b=1))["retryable"]
        await until(lambda: not box.off)
        pid = int(await text(tools["my_calc__pid"]))
    assert not psutil.pid_exists(pid)


async def test_an_http_server_gets_its_headers_and_a_call_that_it_dies_in_is_not_to_be_repeated(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        servers = {"web": {"type": "http", "url": url, "headers": {"Authorization": "Bearer s3cret-value"}}}
        async with with_servers(tmp_path, servers, skip_approval="web__pid") as box:
            async with http_server(listener):
                await until(lambda: not box.off)
                assert box.tools["web__add"].spec.approval == "always"  # Its hints are not trusted.
                assert box.tools["web__pid"].spec.approval == "never"
                assert "s3cret-value" in box.secrets
                failure = await error(box.tools["web__die"])
                assert "may have taken effect" in failure["message"]
                assert not failure["retryable"]
            await until(lambda: box.off)
            async with http_server(listener):
                await until(lambda: not box.off)
                assert await text(box.tools["web__add"], a=2, b=3) == "5"


async def test_a_published_server_works_and_a_misspelling_of_its_tools_is_caught(tmp_path, monkeypatch):
    monkeypatch.setattr(bot.tools.toolbox, "MCP_START_S", 30)
    servers = {"time": {"command": sys.executable, "args": ["-m", "mcp_server_time"]}}
    async with with_servers(tmp_path, servers) as box:
        zones = {"source_timezone": "UTC", "target_timezone": "Asia/Tokyo"}
        assert "T21:00:00+09:00" in await text(box.tools["time__convert_time"], time="12:00", **zones)
    with pytest.raises(SetupError, match="Did you mean time__convert_time"):
        async with with_servers(tmp_path, servers, require_approval="time__convert_tiem"):
            pass


async def test_servers_that_fail_are_off_and_those_left_out_are_not_started(tmp_path):
    servers = {
        "missing": {"command": str(tmp_path / "nothing")},
        "crashing": {"command": "false"},
        "disabled": {"command": "false", "disabled": True},
        "unwanted": {"command": "false", "env": {"KEY": "${UNSET_KEY}"}},
    }
    async with with_servers(tmp_path, servers, tools="run_python missing__x crash* disabled__*") as box:
        await until(lambda: all("is down" in why for why in box.off.values()))
        assert sorted(box.off) == ["MCP server crashing", "MCP server missing"]
        assert list(box.tools) == ["run_python"]


@pytest.mark.parametrize(
    ("servers", "said"),
    [
        ("{", "not valid JSON"),
        ("[]", "must have the form"),
        ({"a": {}}, "either a"),
        ({"a": {"command": "false", "args": "x"}}, "args of the server 'a'"),
        ({"a": {"command": "${UNSET_KEY}"}}, "variable UNSET_KEY"),
        ({"a b": {}, "a.b": {}}, "too alike"),
    ],
)
async def test_a_bad_file_is_named_in_one_line(tmp_path, servers, said):
    with pytest.raises(SetupError, match=f"^MCP_CONFIG: .*{said}.*$"):
        async with with_servers(tmp_path, servers):
            pass


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.text(), st.sets(st.text("a._ é") | st.text().map(lambda end: "x" * 70 + end)))
def test_tool_names_are_valid_and_unique(server, tools):
    names = {tool_name(server, tool) for tool in tools}
    assert len(names) == len(tools)
    assert all(
        re.fullmatch(r"[A-Za-z][\w-]{0,63}", n, re.A) and n.startswith(prefix_of(server)) for n in names
    )
