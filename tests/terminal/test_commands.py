"""`ask` and `chat`, as real processes, on pipes and on a terminal."""

import asyncio
import json
import os
import pty
import re
import signal
import sys
from asyncio.subprocess import PIPE
from contextlib import asynccontextmanager, suppress

import psutil
import pytest

from tests.fakes.model import FakeModel, calls, fails, says, together
from tests.fakes.redis import FakeRedis
from tests.scenarios.world import until

pytestmark = pytest.mark.processes

ESCAPE = re.compile(r"\x1b\[[0-9;?]*[a-zA-Z]")


@pytest.fixture
async def model():
    async with FakeModel().serve() as model:
        yield model


@pytest.fixture
async def start(model, tmp_path):
    async with FakeRedis().serve() as redis:
        env = {
            "OPENAI_BASE_URL": model.url,
            "REDIS_URL": redis.url,
            "DATA_DIR": str(tmp_path),
            "TERM": "xterm",
        }

        def start(*arguments, **streams):
            command = sys.executable, "-m", "bot", *arguments
            return asyncio.create_subprocess_exec(*command, env=os.environ | env, cwd=tmp_path, **streams)

        yield start


async def ask(start, *arguments, piped=b""):
    process = await start("ask", *arguments, stdin=PIPE, stdout=PIPE, stderr=PIPE)
    out, err = await process.communicate(piped)
    return process.returncode, out.decode(), err.decode()


class Terminal:
    def __init__(self, descriptor):
        self.descriptor, self.raw, self.seen = descriptor, b"", 0

    def receive(self):
        with suppress(OSError):
            self.raw += os.read(self.descriptor, 65536)

    def type(self, text):
        os.write(self.descriptor, text.encode())

    async def shows(self, text):
        found = await until(
            lambda: ESCAPE.sub("", self.raw.decode(errors="replace")).find(text, self.seen) + 1, 60
        )
        self.seen = found


@asynccontextmanager
async def chat(start, *arguments, status=0):
    ours, theirs = pty.openpty()
    terminal, loop = Terminal(ours), asyncio.get_running_loop()
    loop.add_reader(ours, terminal.receive)
    process = await start("chat", *arguments, stdin=theirs, stdout=theirs, stderr=theirs)
    try:
        await terminal.shows("›")
        yield terminal, process
        assert await asyncio.wait_for(process.wait(), 30) == status
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        loop.remove_reader(ours)
        os.close(ours)
        os.close(theirs)


async def test_a_pipe_gets_the_answer_alone_and_once(start, model):
    lookups = together(
        *(calls("get_current_time", timezone=zone) for zone in ("Europe/Lisbon", "Asia/Tokyo"))
    )
    model.script(lookups, says("A broken half answer", fault="drop"), says("It is **noon**."))

    code, out, err = await ask(start, "What", "time?", piped="Café in Lisbon".encode("utf-16"))

    assert (code, out) == (0, "It is **noon**.\n")
    assert "✓ get_current_time(timezone: Asia/Tokyo)" in err
    assert "What time?\n\nCafé in Lisbon" in model.requests[0].user_texts[0]


async def test_with_no_terminal_to_ask_on_the_answer_is_no(start, model):
    model.script(calls("fetch_url", url=f"{model.url}/composed"), says("I could not."))

    code, out, _ = await ask(start, "Fetch something", "--json")

    history = json.loads(out)
    assert [item["status"] for item in history if item["kind"] == "tool_result"] == ["denied"]
    assert (code, [item["text"] for item in history if item["kind"] == "model_reply"]) == (
        0,
        ["", "I could not."],
    )


async def test_a_failure_is_one_line_and_a_failing_exit_code(start, model):
    model.script(fails(404, code="model_not_found"))
    code, out, err = await ask(start, "Hi")
    assert (code, out, err.count("\n")) == (1, "", 1)
    assert "does not know the model" in err


async def test_a_paste_is_one_message_and_what_is_typed_ahead_approves_nothing(start, model, tmp_path):
    hold = asyncio.Event()
    model.script(together(calls("bash", command="touch ran"), hold=hold), says("Use List<String>, then."))
    async with chat(start, "--host-shell") as (terminal, _):
        terminal.type("\x1b[200~first\rsecond\x1b[201~\n")
        await until(lambda: model.requests)
        terminal.type("yes\n")
        await terminal.shows("yes")
        hold.set()
        await terminal.shows("Run it?")
        terminal.type("n\n")
        await terminal.shows("Use List<String>, then.")
        await terminal.shows("›")
        terminal.type("exit()\n")

    assert "first\nsecond" in model.requests[0].user_texts[0]
    assert not (tmp_path / "ran").exists()


async def test_closing_the_terminal_ends_a_running_command(start, model, tmp_path):
    model.script(calls("bash", command="echo $$ > pid.tmp; mv pid.tmp pid; exec sleep 400"))
    async with chat(start, "--host-shell", status=128 + signal.SIGHUP) as (terminal, process):
        terminal.type("Go\n")
        await terminal.shows("Run it?")
        terminal.type("y\n")
        await until((tmp_path / "pid").exists)
        process.send_signal(signal.SIGHUP)

    assert not psutil.pid_exists(int((tmp_path / "pid").read_text()))


async def test_a_chat_thinks_asks_runs_stops_and_remembers(start, model, tmp_path):
    model.script(
        together(calls("bash", command="pwd"), thinking="Let me look."),
        says("You are \x1b]0;title\x07here."),
        says("one two three four", hold=asyncio.Event()),
        says("Still with you."),
    )
    async with chat(start, "--host-shell") as (terminal, process):
        terminal.type("Where is my working directory?\n")
        await terminal.shows("Run it?")
        terminal.type("y\n")
        await terminal.shows("✓ bash(command: pwd)")
        await terminal.shows("›")
        terminal.type("Count\n")
        await terminal.shows("one two")
        process.send_signal(signal.SIGINT)
        await terminal.shows("Stopped.")
        await terminal.shows("›")
        terminal.type("Hello?\n")
        await terminal.shows("Still with you.")
        await terminal.shows("›")
        terminal.type("\x04")

    assert b"Let me look." in terminal.raw
    assert b"\x1b]0;" not in terminal.raw
    assert str(tmp_path.resolve()) in model.requests[-1].results[0]
    assert model.requests[-1].assistant_texts[-1] == "one two"
