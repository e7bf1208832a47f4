"""The `threadbot` command as a process of its own, in an empty folder, between the loopback fakes."""

import asyncio
import os
import pty
import sys
import termios
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE

from bot.app import manifest
from tests.fakes.model import FakeModel, calls, says
from tests.fakes.slack import APP_TOKEN, BOT_TOKEN, FakeSlack
from tests.scenarios.world import until

COMMAND = os.environ.get("THREADBOT_COMMAND") or Path(sys.executable).with_name("threadbot")
TOKENS = {"SLACK_BOT_TOKEN": BOT_TOKEN, "SLACK_APP_TOKEN": APP_TOKEN}
PATIENCE_S = 90


def respond(asked):
    if asked.awaits_answer_to_results:
        return says(f"The tool said {asked.results[-1]}")
    if asked.tool_names == ["get_code_word"]:
        return calls("get_code_word")
    return calls("get_current_time", timezone="Asia/Tokyo")


class Machine:
    def __init__(self, slack, model, folder):
        self.slack, self.model, self.folder = slack, model, folder
        self.environment = {
            "PATH": os.environ["PATH"],
            "DATA_DIR": str(folder / "data"),
            "SLACK_API_URL": f"{slack.url}/api/",
            "OPENAI_BASE_URL": model.url,
        }

    @asynccontextmanager
    async def start(self, *arguments, streams=(DEVNULL, PIPE, PIPE)):
        process = await asyncio.create_subprocess_exec(
            COMMAND,
            *arguments,
            **dict(zip(("stdin", "stdout", "stderr"), streams, strict=True)),
            env=self.environment,
            cwd=self.folder,
            start_new_session=True,  # So that it cannot ask at the terminal that runs the tests.
        )
        try:
            async with asyncio.timeout(PATIENCE_S):
                yield process
        finally:
            with suppress(ProcessLookupError):
                process.terminate()
            await process.wait()

    async def run(self, *arguments):
        async with self.start(*arguments) as process:
            output, errors = await process.communicate()
        return process.returncode, output.decode(), errors.decode()

    @asynccontextmanager
    async def at_terminal(self, *arguments):
        ours, theirs = pty.openpty()
        try:
            async with self.start(*arguments, streams=[theirs] * 3) as process:
                terminal = Terminal(ours, process)
                asyncio.get_running_loop().add_reader(ours, terminal.read)
                yield terminal
        finally:
            asyncio.get_running_loop().remove_reader(ours)
            os.close(ours)
            os.close(theirs)


class Terminal:
    def __init__(self, descriptor, process):
        self.process, self._descriptor = process, descriptor
        self.screen, self._seen = "", 0

    def read(self):
        self.screen += os.read(self._descriptor, 1 << 16).decode(errors="replace")

    async def sees(self, words):
        with suppress(AssertionError):
            await until(lambda: words in self.screen[self._seen :], PATIENCE_S / 2)
        assert words in self.screen[self._seen :], self.screen
        self._seen = self.screen.index(words, self._seen) + len(words)

    async def answer(self, question, text=""):
        await self.sees(question)
        if "not shown" in question:  # What is typed before echo is off would be thrown away.
            await until(lambda: not termios.tcgetattr(self._descriptor)[3] & termios.ECHO)
        self.type(text)

    def type(self, text):
        os.write(self._descriptor, f"{text}\n".encode())


@asynccontextmanager
async def open_machine(folder):
    async with FakeSlack(rate_factor=100).serve() as slack, FakeModel(respond).serve() as model:
        slack.scopes = sorted(manifest.scopes())
        yield Machine(slack, model, folder)
