import asyncio
import signal
from datetime import timedelta

import pytest

from bot.agent.items import Delivered, Misdelivered, Person, now
from bot.store.schedules import Schedule
from tests.fakes.model import calls, says
from tests.processes.cluster import is_running
from tests.processes.errands import runs
from tests.scenarios.world import conversation_of, until

pytestmark = pytest.mark.processes

FIRST, SECOND = "The first draft of this answer.", "A second attempt, which is whole."


async def half_answered(cluster, *before):
    """Ask, and return once half of the answer shows. The rest comes when the event is set."""
    hold = asyncio.Event()
    cluster.model.script(*before, says(FIRST, hold=hold), says(SECOND))
    question = await cluster.mention("go")
    reply = await until(lambda: next((r for r in cluster.slack.replies(question) if "The" in r.words), None))
    return question, reply, hold


def finished(reply, text):
    return reply.words == text and not reply.streaming and "Stop" not in reply.buttons


@pytest.mark.parametrize("streaming", ["edit", "native"])
async def test_a_killed_server_is_restarted_and_finishes_the_same_message(cluster, tmp_path, streaming):
    cluster.options["slack_streaming"] = streaming
    server, trace = await cluster.serve(), tmp_path / "trace"
    question, reply, _ = await half_answered(cluster, calls("pay", path=str(trace), seconds=0))

    await server.end()
    await cluster.serve()

    assert await cluster.answer(question) == [SECOND]
    assert finished(reply, SECOND)
    assert not question.reactions
    assert len(runs(trace)) == 1
    assert [len(asked.results) for asked in cluster.model.requests] == [0, 1, 1]
    await until(lambda: not is_running(runs(trace)[0]))  # The dead server's worker has left too.


async def test_a_server_paused_past_its_lease_does_no_harm_when_it_wakes(cluster):
    paused = await cluster.serve("--no-worker")
    question, reply, hold = await half_answered(cluster)

    paused.send(signal.SIGSTOP)
    await cluster.serve("--no-worker")
    await until(lambda: finished(reply, SECOND))
    hold.set()
    paused.send(signal.SIGCONT)

    async def checked_again():
        kinds = [type(item) for item in await cluster.log(question)]
        return Misdelivered in kinds and kinds.count(Delivered) == 2

    await until(checked_again)
    assert cluster.slack.replies(question) == [reply]
    assert finished(reply, SECOND)
    assert FIRST not in await cluster.stored()


async def test_sigterm_lets_a_short_answer_finish(cluster):
    server = await cluster.serve()
    _, reply, hold = await half_answered(cluster)

    server.send(signal.SIGTERM)
    await until(lambda: not cluster.slack.sockets)
    hold.set()

    assert await server.ended() == 0
    assert finished(reply, FIRST)
    assert not await cluster.stores.tool_queue.workers()


async def test_sigterm_hands_a_long_answer_over(cluster):
    leaving = await cluster.serve("--no-worker")
    question, reply, _ = await half_answered(cluster)
    await cluster.serve("--no-worker")

    assert await leaving.end(signal.SIGTERM) == 0

    assert await cluster.answer(question) == [SECOND]
    assert finished(reply, SECOND)


async def test_a_stop_that_another_server_hears_closes_the_stream(cluster):
    await cluster.serve("--no-worker")
    question, reply, _ = await half_answered(cluster)
    await cluster.serve("--no-worker")

    answering = cluster.slack.sockets.pop(0)
    await cluster.reply(question, "stop")
    cluster.slack.sockets.append(answering)

    await until(lambda: reply.notes == ["Stopped."])
    assert FIRST.startswith(reply.words)
    await until(lambda: cluster.model.hang_ups)
    assert len(cluster.model.requests) == 1


async def test_a_schedule_fires_once_though_its_server_dies_as_it_fires(cluster):
    server, slack = await cluster.serve("--no-worker"), cluster.slack
    slack.fault = lambda method, _: server.send(signal.SIGKILL) if method == "chat.postMessage" else None
    schedule = Schedule(
        id="yearly",
        prompt="Say hello.",
        creator=Person(id="U0ANN", name="Ann"),
        conversation=conversation_of(slack.add("earlier")),
        cron=f"0 0 1 {(now().month + 5) % 12 + 1} *",
        next_run=now(),
    )
    await cluster.stores.schedules.add(schedule)

    await server.ended()
    await cluster.serve("--no-worker")

    async def advanced():
        return (await cluster.stores.schedules.get("yearly")).next_run > now() + timedelta(days=1)

    await until(advanced, 40)
    _, opened = slack.top_level("C0GEN")
    assert await cluster.answer(opened) == ["OK."]
    assert len(cluster.model.requests) == 1


async def test_an_answer_outlasts_a_restart_of_redis(cluster):
    await cluster.serve("--no-worker")
    question, reply, hold = await half_answered(cluster)

    await cluster.redis.kill()
    hold.set()
    await cluster.redis.start()

    assert await cluster.answer(question) in ([FIRST], [SECOND])  # The second, if the lease ran out.
    assert cluster.slack.replies(question) == [reply]
