"""The real sandbox, on files and servers of the test's own. It may be absent, but not in CI."""

import asyncio
import os
import socket
import sys
from pathlib import Path
from uuid import uuid4

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.agent.items import Conversation
from bot.agent.tool import ToolError
from bot.config import Settings
from bot.tools.sandbox import Limits, Sandbox, probe, safe_names
from bot.tools.shell import host_bash, sandboxed_bash
from tests.tools.calling import HERE, Files, call, error, text, until

ELSEWHERE = Conversation("T1", "C1", "2.2")


@pytest.fixture
def files():
    return Files()


@pytest.fixture
async def make(tmp_path, files):
    if problem := await probe(Settings(data_dir=tmp_path)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(problem)

    def make(network=False, **limits):
        return Sandbox(Settings(data_dir=tmp_path, sandbox_network=network), files, Limits(**limits))

    return make


@pytest.fixture
def bash(make):
    return sandboxed_bash(make())


def running(marker):
    return any(marker in (process.info["cmdline"] or ()) for process in psutil.process_iter(["cmdline"]))


async def test_a_command_gives_its_exit_code_and_both_streams(bash):
    assert (
        await text(bash, command="pwd; echo oh >&2; printf '\\xff'; exit 3")
        == "Exit code 3\n/work\noh\n\ufffd"
    )
    assert (bash.spec.approval, bash.repeatable) == ("always", False)


async def test_files_last_between_calls_and_stay_within_their_conversation(bash, tmp_path):
    await text(bash, command="echo kept > note; chmod 0 /work")
    assert await text(bash, command="cat note") == "Exit code 0\nkept\n"
    assert await text(bash, conversation=ELSEWHERE, command="ls -A") == "Exit code 0\nfiles\n"
    assert all(note.stat().st_uid != 0 for note in tmp_path.glob("sandbox/*/work/note"))


async def test_the_bots_environment_and_files_are_out_of_sight(bash, tmp_path, monkeypatch):
    monkeypatch.setenv("SLACK_BOT_TOKEN", "xoxb-hunter2")
    seen = await text(bash, command=f"env; cat /proc/[0-9]*/environ; ls -d {tmp_path} {__file__}")
    assert "HOME=/work" in seen
    assert "hunter2" not in seen
    assert seen.count("No such file") == 2


async def test_a_bot_that_lives_under_usr_is_hidden_too(make, monkeypatch):
    monkeypatch.chdir("/usr/share")
    assert await text(sandboxed_bash(make()), command="ls -A /usr/share") == "Exit code 0\n"


async def test_only_work_and_scratch_space_are_writable(bash):
    paths = "/ /usr /etc /dev /proc/sys/kernel/hostname /work/files /tmp /work"
    command = f"for p in {paths}; do [ -w $p ] && echo $p; done"
    assert await text(bash, command=command) == "Exit code 0\n/tmp\n/work\n"


@pytest.mark.parametrize("network", [False, True])
async def test_the_network_is_there_only_if_the_operator_allows_it(make, network):
    with socket.create_server(("127.0.0.1", 0)) as server:
        command = f"exec 3<>/dev/tcp/127.0.0.1/{server.getsockname()[1]}"
        assert (await text(sandboxed_bash(make(network)), command=command) == "Exit code 0\n") == network


async def test_the_network_is_refused_beside_a_redis_without_a_password(make, tmp_path):
    def problem(url):
        return probe(Settings(data_dir=tmp_path, sandbox_network=True, redis_url=url))

    assert "password" in await problem("redis://redis.test")
    assert await problem("redis://:secret@redis.test") is None


@pytest.mark.parametrize(
    ("limits", "command", "said"),
    [
        ({}, "yes", "bytes of output"),
        ({"time_s": 0.5}, "echo started; sleep 60", "0.5 s. Output:\nstarted"),
        (
            {"disk_bytes": 1 << 20},
            "for f in a b c; do head -c 900K /dev/urandom >$f; done; sleep 60",
            "1 MB in",
        ),
        (
            {"memory_bytes": 32 << 20},
            "for i in 1 2 3 4; do head -c 12M /dev/zero | tail -c 12M | sleep 60 & done; wait",
            "32 MB of memory",
        ),
    ],
)
async def test_a_command_that_passes_a_limit_is_killed(make, limits, command, said):
    assert said in (await error(sandboxed_bash(make(**limits)), command=command))["message"]


async def test_processes_are_limited(make):
    command = "seq 20 | xargs -P20 -I{} timeout 0.2 sleep 1"
    assert "Resource temporarily unavailable" in await text(
        sandboxed_bash(make(processes=6)), command=command
    )


async def test_a_full_directory_takes_no_more_until_files_are_deleted(make):
    bash = sandboxed_bash(make(disk_bytes=1 << 20))
    await call(bash, command="mkdir d; for f in a b; do head -c 900K /dev/urandom >d/$f; done; chmod 0 d")
    assert "was full" in await text(bash, command="(echo more > c); chmod 700 d; rm -r d")
    assert await text(bash, command="echo again >> c; cat c") == "Exit code 0\nagain\n"


@pytest.mark.parametrize("where", ["sandbox", "host"])
async def test_progress_shows_the_latest_lines_and_cancelling_kills_everything(bash, where):
    marker, reports = uuid4().hex, []
    command = f"(exec -a {marker} sleep 60) & seq 9; wait"
    tool = bash if where == "sandbox" else host_bash(())
    task = asyncio.create_task(call(tool, command=command, progress=reports.append))
    await until(lambda: reports[-1:] == ["5\n6\n7\n8\n9"] and running(marker))
    task.cancel()
    await until(lambda: task.cancelled() and not running(marker))


async def test_a_background_job_ends_with_its_command(bash):
    marker = uuid4().hex
    command = f"setsid bash -c 'exec -a {marker} sleep 60' & sleep 0.1; echo done"
    assert await text(bash, command=command) == "Exit code 0\ndone\n"
    await until(lambda: not running(marker))


async def test_a_command_ends_when_its_worker_is_killed(make, tmp_path):
    marker = uuid4().hex
    program = f"""
import asyncio
from tests.tools.calling import call, toolbox

async def main():
    async with toolbox({str(tmp_path)!r}) as box:
        await call(box.tools["bash"], command="exec -a {marker} sleep 60")

asyncio.run(main())
"""
    worker = await asyncio.create_subprocess_exec(
        sys.executable, "-c", program, cwd=Path(__file__).parents[2]
    )
    await until(lambda: running(marker))
    worker.kill()
    await worker.wait()
    await until(lambda: not running(marker))


async def test_attachments_are_fetched_once_and_go_when_they_are_deleted(bash, files):
    files.held = {
        "1": ("a.csv", b"one"),
        "2": ("a.csv", b"two"),
        "../3": ("../b", b"three"),
        "4": ("gone", None),
    }
    assert await text(bash, command="cd files; cat a.csv a-2.csv .._b") == "Exit code 0\nonetwothree"
    del files.held["../3"], files.held["4"]
    assert await text(bash, command="rm files/* 2>/dev/null; ls -A files") == "Exit code 0\na-2.csv\na.csv\n"
    assert files.fetched == ["1", "2", "../3", "4"]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.text("a./-2\0\n") | st.text() | st.just("é" * 300)))
def test_every_attachment_gets_a_name_of_its_own_that_is_no_path(given_names):
    names = safe_names({str(id): name for id, name in enumerate(given_names)}).values()
    assert len(set(names)) == len(given_names)
    assert all(Path(n).name == n and n.strip(".") and "\0" not in n and len(n.encode()) < 256 for n in names)


async def test_only_regular_files_under_work_can_be_read(make, files, tmp_path):
    sandbox, secret = make(), tmp_path / "secret"
    secret.write_text("hunter2")
    files.held = {"1": ("sent", b"hello")}
    command = (
        f"printf 'a\\0b' > ok; ln -s {secret} out; ln -s {tmp_path} dir; ln -s /usr/bin/env sys; mkfifo pipe"
    )
    await text(sandboxed_bash(sandbox), command=command)
    assert await sandbox.read(HERE, "ok", 3) == await sandbox.read(HERE, "/work/ok", 3) == b"a\0b"
    assert await sandbox.read(HERE, "files/sent", 9) == b"hello"
    with pytest.raises(ToolError, match="larger than 2 bytes"):
        await sandbox.read(HERE, "ok", 2)
    for path in ("out", "dir/secret", "sys", "pipe", ".", "../../../secret", str(secret), "none", "\0"):
        with pytest.raises(ToolError, match="no regular file"):
            await sandbox.read(HERE, path, 1 << 20)


async def test_a_sweep_removes_what_is_gone_and_follows_no_link(make, files, tmp_path):
    sandbox, outside = make(), tmp_path / "outside"
    outside.write_text("safe")
    files.held = {"1": ("sent", b"hello")}
    await text(sandboxed_bash(sandbox), command="touch kept")
    command = f"ln -s {tmp_path} link; mkdir -p $(printf 'd/%.0s' $(seq 1100)); chmod 0 d"
    await text(sandboxed_bash(sandbox), conversation=ELSEWHERE, command=command)
    files.held = {}

    async def exists(conversation):
        return conversation == HERE

    await sandbox.sweep(exists)
    (directory,) = (tmp_path / "sandbox").iterdir()
    assert [path.name for path in directory.rglob("*") if path.is_file()] == ["kept"]
    assert outside.read_text() == "safe"
