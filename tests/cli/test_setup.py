import signal
import stat

import pytest
from dotenv import dotenv_values

from bot.app import manifest
from tests.cli.commands import TOKENS
from tests.fakes.model import fails
from tests.fakes.slack import APP_TOKEN, BOT_TOKEN
from tests.scenarios.world import until

pytestmark = pytest.mark.processes


async def test_a_first_run_goes_from_nothing_to_an_answer_in_slack(machine):
    machine.model.script(fails(401))
    async with machine.at_terminal("serve") as terminal:
        await terminal.answer("Do you have a Slack workspace")
        await terminal.sees(manifest.link())
        await terminal.answer("Bot token (not shown)", APP_TOKEN)
        await terminal.sees("is of another kind")
        await terminal.answer("Bot token (not shown)", "xoxb-mistyped")
        await terminal.sees("Slack refused it")
        await terminal.answer("Bot token (not shown)", f" {BOT_TOKEN} ")
        await terminal.sees("@threadbot in Home")
        await terminal.answer("App-level token (not shown)", APP_TOKEN)
        await terminal.answer("Use gpt-6.2-sol at", "n")
        for key, verdict in ("sk-mistyped", "refused the key"), ("sk-the-right-key", "called a tool"):
            await terminal.answer("Server [")
            await terminal.answer("one (not shown)", key)
            await terminal.answer("Model [", "small")
            await terminal.sees(verdict)
        await terminal.sees("Threadbot is running.")
        await terminal.sees("@threadbot in Home (Socket Mode")
        await until(lambda: machine.slack.sockets)
        question = await machine.slack.say("What time is it in Tokyo?", channel="D0ANN")
        await until(lambda: any("+09:00" in reply.words for reply in machine.slack.replies(question)))

    saved = machine.folder / ".env"
    model = {"OPENAI_BASE_URL": machine.model.url, "OPENAI_API_KEY": "sk-the-right-key", "MODEL": "small"}
    assert dotenv_values(saved) == TOKENS | model
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600
    assert not [word for word in ("mistyped", "right-key", *TOKENS.values()) if word in terminal.screen]
    assert machine.model.requests[-1].headers["Authorization"] == "Bearer sk-the-right-key"


async def test_someone_without_slack_gets_the_chat_and_their_other_key_stays_home(machine):
    machine.environment["OPENAI_API_KEY"] = "sk-for-another-server"
    async with machine.at_terminal("serve") as terminal:
        await terminal.answer("Do you have a Slack workspace", "n")
        await terminal.answer("Use gpt-6.2-sol at", "n")
        await terminal.answer("Server [", machine.model.url)
        await terminal.answer("one (not shown)")
        await terminal.answer("Model [", "qwen3")
        await terminal.sees("Your shell sets OPENAI_API_KEY too")
        await terminal.answer("Ctrl-D leaves", "What time is it in Tokyo?")
        await terminal.sees("+09:00")
    assert not machine.slack.calls
    assert "sk-for-another-server" not in str([asked.headers for asked in machine.model.requests])


async def test_setup_goes_on_where_it_was_interrupted(machine):
    async with machine.at_terminal("setup", "--agent") as terminal:
        await terminal.answer("Do you have a Slack workspace")
        await terminal.sees(manifest.link(agent=True))
        await terminal.answer("Bot token (not shown)", BOT_TOKEN)
        await terminal.sees("App-level token (not shown)")
        terminal.process.send_signal(signal.SIGINT)
        assert await terminal.process.wait()
    assert "Traceback" not in terminal.screen

    async with machine.at_terminal("setup") as terminal:
        await terminal.answer("App-level token (not shown)", APP_TOKEN)
        await terminal.answer("Use gpt-6.2-sol at")
        await terminal.answer("Start the bot now?", "n")
        assert await terminal.process.wait() == 0
    assert dotenv_values(machine.folder / ".env") == TOKENS
