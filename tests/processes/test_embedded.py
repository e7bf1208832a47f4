import os
import signal

import pytest

from bot.errors import SetupError
from bot.store.connection import connect
from bot.store.embedded import embedded_redis
from tests.fakes.model import says
from tests.processes.cluster import is_running
from tests.scenarios.world import until

pytestmark = pytest.mark.processes


def server_pid(data_dir):
    return int((data_dir / "redis" / "server.pid").read_text())


async def test_a_dead_embedded_redis_is_restarted_with_all_that_it_held(cluster):
    cluster.options["redis_url"] = None
    await cluster.serve()
    cluster.model.script(says("Noted."), says("Heron."))
    question = await cluster.mention("the word is heron")
    await until(lambda: cluster.slack.replies(question) and not question.reactions)

    os.kill(server_pid(cluster.options["data_dir"]), signal.SIGKILL)
    follow_up = await cluster.reply(question, "what was the word?")

    await until(lambda: [reply.words for reply in cluster.slack.replies(follow_up)] == ["Heron."])
    assert cluster.model.requests[-1].assistant_texts == ["Noted."]


async def test_commands_share_one_embedded_redis_and_the_last_to_leave_stops_it(cluster):
    cluster.options["redis_url"] = None
    first, last = cluster.spawn("worker"), cluster.spawn("worker")
    await first.says("worker ready")
    await last.says("worker ready")
    pid = server_pid(cluster.options["data_dir"])

    assert await cluster.spawn("usage").ended() == 0
    assert await first.end(signal.SIGTERM) == 0
    assert is_running(pid)
    assert await last.end(signal.SIGINT) == 0
    await until(lambda: not is_running(pid))


@pytest.mark.parametrize("name", ["data", "a b#c?d%20", "x" * 150], ids=["plain", "odd", "long"])
async def test_what_is_stored_is_there_next_time_whatever_the_folder_is_called(tmp_path, name):
    async with embedded_redis(tmp_path / name) as url, connect(url) as redis:
        await redis.set("word", "heron")
    async with embedded_redis(tmp_path / name) as url, connect(url) as redis:
        assert await redis.get("word") == b"heron"


async def test_files_that_redis_cannot_load_are_named(tmp_path):
    async with embedded_redis(tmp_path) as url, connect(url) as redis:
        await redis.set("word", "heron")
    for path in tmp_path.rglob("*.aof"):
        path.write_text("nonsense\n")

    with pytest.raises(SetupError, match=r"server\.log"):
        async with embedded_redis(tmp_path):
            pass
