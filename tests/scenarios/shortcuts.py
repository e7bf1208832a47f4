"""Steps that many scenarios take."""

import asyncio
import json
import sys
from asyncio.subprocess import PIPE
from datetime import UTC, datetime, timedelta

from tests.fakes.model import calls, says, together
from tests.fakes.slack_workspace import BOT

MENTION = f"<@{BOT}>"


def seen(world):
    """All that people wrote, as the model last read it."""
    return "\n".join(world.model.requests[-1].user_texts)


def from_now(**span):
    return (datetime.now(UTC) + timedelta(**span)).isoformat()


def error_of(result):
    return json.loads(result)["error"]


async def use_all(world, *requests, **where):
    """Ask a new question, which the model answers after these calls. Returns their results, in order."""
    world.model.script(together(*requests), says("Done."))
    await world.ask("go", **where)
    entries = world.model.requests[-1].entries
    results = {entry["tool_call_id"]: entry["content"] for entry in entries if entry["role"] == "tool"}
    return [results[call["id"]] for entry in entries for call in entry.get("tool_calls", [])]


async def use(world, name, /, *, by="U0ANN", within="C0GEN", **arguments):
    [result] = await use_all(world, calls(name, **arguments), user=by, channel=within)
    return result


async def threadbot(world, *arguments):
    """Run a command against the world's Redis. Returns its exit status and all that it printed."""
    names = ("redis_url", "slack_api_url", "openai_base_url")
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "bot", *arguments),
        env={name.upper(): world.options[name] for name in names} | {"COLUMNS": "120"},
        cwd=world.options["data_dir"],
        stdout=PIPE,
        stderr=PIPE,
    )
    output, errors = await process.communicate()
    return process.returncode, (output + errors).decode()
