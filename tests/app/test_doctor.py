import json
import sys
from pathlib import Path

import pytest

from bot.app import manifest
from bot.app.checks import redis_findings
from bot.app.doctor import examine
from bot.config import Settings
from tests.app.ports import free_port
from tests.fakes.model import calls, fails, says
from tests.fakes.slack import BOT_TOKEN
from tests.scenarios.world import open_world, until

SOUND = {"redis_version": "7.2.4", "aof_enabled": 1, "maxmemory_policy": "noeviction", "cluster_enabled": 0}


@pytest.fixture
async def world(tmp_path):
    async with open_world(tmp_path) as world:
        world.slack.scopes = sorted(manifest.scopes())
        world.model.respond = lambda asked: says("It is.") if asked.results else calls("get_code_word")
        world.options["tools"] = "get_*"
        yield world


async def report(world, **changes):
    findings = examine(Settings(**world.options | changes))
    return "\n".join([f"{found.verdict} {found.subject}: {found.words}" async for found in findings])


async def test_a_sound_installation_passes(world):
    world.slack.scopes.append("search:read.public")
    await world.start()
    await until(world.stores.turn_queue.workers)
    await until(world.stores.tool_queue.workers)
    assert [line for line in (await report(world)).splitlines() if "Redis" not in line] == [
        "ok Bot token: @threadbot in Home",
        "ok Scopes: all granted, search on",
        "ok Events: Socket Mode",
        "ok Model: gpt-6.2-sol called a tool and answered",
        "ok Workers: 1 serving Slack, 1 running tools",
    ]
    assert world.model.requests[-1].results == ["marmalade"]


async def test_each_failure_has_its_fix_and_hides_no_other(world):
    world.model.script(fails(401, "Incorrect key sk-s3cret-key"))
    text = await report(
        world,
        slack_bot_token="xoxb-s3cret",
        slack_app_token=BOT_TOKEN,
        openai_api_key="sk-s3cret-key",
        fallback_models="spare",
        channels_file="absent.toml",
        redis_url=f"redis://:s3cret-word@127.0.0.1:{free_port()}",
    )
    assert "FAIL Bot token: SLACK_BOT_TOKEN: Slack refused it (invalid_auth). Copy the Bot User" in text
    assert "FAIL Events: SLACK_APP_TOKEN is of another kind. Copy an App-Level Token" in text
    assert "FAIL Model: gpt-6.2-sol: The server refused the key. Check OPENAI_API_KEY." in text
    assert "ok Model: spare called a tool" in text
    assert "FAIL Channels: CHANNELS_FILE: cannot read" in text
    assert "FAIL Redis: REDIS_URL" in text
    assert "s3cret" not in text


async def test_what_answers_but_falls_short_is_named(world):
    world.slack.scopes.remove("files:read")
    world.model.script(says("I have no tools."))
    await world.start_server()
    await until(world.stores.turn_queue.workers)
    text = await report(world, tools="get_tiem")
    assert "FAIL Scopes: Missing: files:read. Add them" in text
    assert "warn Model: gpt-6.2-sol answered, but did not call a tool" in text
    assert "FAIL Workers: The bot is running, but no tool worker" in text
    assert "FAIL Tools: TOOLS: no tool matches 'get_tiem'" in text


async def test_a_wrong_address_is_told_from_a_wrong_token(world):
    closed = f"http://127.0.0.1:{free_port()}/"
    text = await report(world, slack_api_url=world.model.url, openai_base_url=closed)
    assert text.count("Slack cannot be reached. Check the network and SLACK_API_URL") == 2
    assert "The server cannot be reached. Start it, or check OPENAI_BASE_URL" in text
    assert "warn Workers: The bot is not running" in text


async def test_the_sandbox_and_each_mcp_server_are_tried(world, tmp_path, monkeypatch):
    sound = {"command": sys.executable, "args": [str(Path(__file__).parents[1] / "tools/mcp_server.py")]}
    servers = {"sums": sound, "gone": {"command": str(tmp_path / "absent")}}
    (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    monkeypatch.setenv("PATH", str(tmp_path))
    text = await report(world, tools="", mcp_config=tmp_path / "mcp.json")
    assert "warn Sandbox: bash is off." in text
    assert "ok MCP: sums: 4 tools" in text
    assert "FAIL MCP: gone: It is down" in text


@pytest.mark.parametrize(
    ("change", "verdict", "words"),
    [
        ({}, "ok", "version 7.2.4"),
        ({"redis_version": "10.0.0"}, "ok", "version 10.0.0"),
        ({"redis_version": "6.0.16"}, "FAIL", "6.2 or later"),
        ({"cluster_enabled": 1}, "FAIL", "single primary"),
        ({"aof_enabled": 0}, "warn", "appendonly yes"),
        ({"maxmemory_policy": "volatile-lru"}, "FAIL", "maxmemory-policy noeviction"),
    ],
)
def test_a_redis_that_could_lose_messages_is_reported(change, verdict, words):
    (finding,) = redis_findings(SOUND | change)
    assert finding.verdict == verdict and words in finding.words
