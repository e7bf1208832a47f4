import asyncio
import os
import signal

import pytest

from bot.workers.engine import REDELIVERY_S
from tests.fakes.model import calls
from tests.processes.errands import finish, runs
from tests.scenarios.world import until

pytestmark = pytest.mark.processes


@pytest.fixture
def trace(tmp_path):
    return tmp_path / "trace"


async def running(cluster, tool, trace):
    cluster.model.script(calls(tool, path=str(trace)))
    question = await cluster.mention("go")
    await until(lambda: runs(trace))
    return question


async def test_a_dead_child_worker_is_replaced_and_a_repeatable_call_runs_again(cluster, trace):
    await cluster.serve()
    question = await running(cluster, "look_up", trace)

    os.kill(runs(trace)[0], signal.SIGKILL)
    finish(trace)

    assert await cluster.answer(question) == ["OK."]
    assert len(set(runs(trace))) == 2
    assert cluster.model.requests[-1].results == ["The errand is done."]

    await cluster.stop()
    await cluster.worker()

    async def forgotten():
        return len(await cluster.stores.redis.xinfo_consumers("threadbot:tools:stream", "docket-workers")) < 2

    await until(forgotten)


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "paused"])
async def test_an_unrepeatable_call_that_loses_its_worker_is_unknown_and_not_rerun(cluster, trace, blow):
    worker, _ = await asyncio.gather(cluster.worker(), cluster.serve("--no-worker"))
    question = await running(cluster, "pay", trace)

    worker.send(blow)
    await cluster.worker()
    await until(lambda: cluster.slack.replies(question) and len(cluster.model.requests) == 2)
    finish(trace)
    worker.send(signal.SIGCONT)
    await worker.end(signal.SIGTERM)

    assert await cluster.answer(question) == ["OK."]
    assert runs(trace) == [worker.pid]
    [result] = cluster.model.requests[-1].results
    assert '"unknown"' in result


async def test_sigterm_lets_a_running_call_finish(cluster, trace):
    worker, _ = await asyncio.gather(cluster.worker(), cluster.serve("--no-worker"))
    question = await running(cluster, "pay", trace)

    async def draining():
        return not await cluster.stores.tool_queue.workers()

    worker.send(signal.SIGTERM)
    await until(draining)
    finish(trace)

    assert await worker.ended() == 0
    assert await cluster.answer(question) == ["OK."]
    assert cluster.model.requests[-1].results == ["The errand is done."]


async def test_a_call_that_outlasts_an_outage_of_redis_keeps_its_result(cluster, trace):
    await cluster.serve()
    question = await running(cluster, "pay", trace)

    await cluster.redis.kill()
    await asyncio.sleep(REDELIVERY_S + 1)
    await cluster.redis.start()
    await asyncio.sleep(1)  # For the queue to find the call's lease expired.
    finish(trace)

    assert await cluster.answer(question) == ["OK."]
    assert len(runs(trace)) == 1
    assert cluster.model.requests[-1].results == ["The errand is done."]
