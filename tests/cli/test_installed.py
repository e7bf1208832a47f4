"""The installed command, with its embedded Redis. THREADBOT_COMMAND names another installation to check."""

import json
from pathlib import Path

import pytest

from tests.cli.commands import PATIENCE_S, TOKENS
from tests.fakes.model import fails
from tests.fakes.slack_workspace import BOT
from tests.scenarios.world import conversation_of, until

pytestmark = pytest.mark.processes
DEPLOY = Path(__file__).parents[2] / "deploy"


async def test_ask_answers_through_a_tool(machine):
    code, output, errors = await machine.run("ask", "What time is it in Tokyo?")
    assert code == 0 and "+09:00" in output, errors


async def test_serve_answers_passes_the_doctor_and_logs_ids_but_no_text_or_secret(machine):
    machine.environment |= TOKENS | {"OPENAI_API_KEY": "sk-s3cret-key", "LOG_LEVEL": "debug"}
    async with machine.start("serve") as process:
        await until(lambda: machine.slack.sockets or process.returncode is not None, PATIENCE_S)
        machine.model.script(fails(500, "sk-s3cret-key cannot do: quokka"))
        question = await machine.slack.say(f"<@{BOT}> a quokka wants the time")
        await until(lambda: any("+09:00" in reply.words for reply in machine.slack.replies(question)))
        code, report, _ = await machine.run("doctor")
        process.terminate()
        log = b"".join(await process.communicate()).decode()

    assert process.returncode == 0
    assert code == 0 and "append-only file, no eviction" in report and "1 running tools" in report, report
    (ended,) = (line for line in map(json.loads, log.splitlines()) if line["event"] == "turn answered")
    assert ended["conversation"] == str(conversation_of(question)) and ended["turn"]
    assert not [word for word in ("quokka", "+09:00", "s3cret", *TOKENS.values()) if word in log]


async def test_both_manifests_come_along(machine):
    for options, name in ([], "slack-manifest.json"), (["--agent"], "slack-agent-manifest.json"):
        assert await machine.run("setup", "--manifest", *options) == (0, (DEPLOY / name).read_text(), "")
