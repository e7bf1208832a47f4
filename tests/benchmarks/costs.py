"""Threadbot's own overheads, with a model that answers at once."""

import asyncio
import json
import time
from collections import defaultdict
from itertools import pairwise
from statistics import median

from bot.agent.items import Delivered, Message, ModelReply, Person, Summary, TurnEnded
from tests.benchmarks.stage import BOTS, THREADBOT, open_stage, since_ms
from tests.fakes.model import calls, says
from tests.scenarios.world import conversation_of, until

REPEATS = 20
KEPT_ITEMS = 40  # After the summary.


async def tools():
    """From the end of the model's tool call to the request that carries its result"""
    rows = []
    for bot in BOTS["one"], BOTS["two"]:
        async with open_stage(bot) as stage:
            trips_ms = []
            for _ in range(REPEATS):
                stage.model.requests.clear()
                stage.model.script(*[calls("get_current_time", timezone="Asia/Tokyo")] * 3, says("Late."))
                await stage.ask("What time is it?")
                trips_ms += [1000 * (b.at - a.ended_at) for a, b in pairwise(stage.model.requests)]
        rows.append({"Bot": bot.label, "Median, ms": median(trips_ms), "Slowest, ms": max(trips_ms)})
    return rows


async def compaction():
    """A follow-up in a long thread, all but the last 40 items of which are summarised"""
    async with open_stage(BOTS["one"]) as stage:
        rows = []
        for size in 100, 1000, 10_000:
            question = await stage.mention("Hello")
            await stage.settled(question)
            await _lengthen(stage, question, size)
            cpu_s, delays_ms = stage.cpu_s(), []
            for _ in range(REPEATS):
                follow_up = await stage.reply(question, "And then?")
                await until(lambda follow_up=follow_up: stage.slack.replies(follow_up))
                delays_ms.append(1000 * (stage.model.requests[-1].at - follow_up.at))
                await asyncio.sleep(0.2)
            rows.append(
                {
                    "Log items": size,
                    "Message to model request, ms": median(delays_ms),
                    "CPU a turn, ms": 1000 * (stage.cpu_s() - cpu_s) / REPEATS,
                    "Last request, bytes": len(json.dumps(stage.model.requests[-1].body)),
                }
            )
        return rows


async def _lengthen(stage, question, size):
    async with stage.stores.conversations.lease(conversation_of(question), even_if_idle=True) as journal:
        while journal.state.end < size:
            asked = Message(author=Person(id="U0ANN", name="Ann"), text="A question. " * 10)
            answer = ModelReply(text="An answer. " * 80)
            await journal.append([asked, answer, TurnEnded(outcome="answered"), Delivered(turn=asked.id)])
        cut = journal.state.end - KEPT_ITEMS
        await journal.append([Summary(text="What was said. " * 200, covers=cut, resume_at=cut)])
        await journal.release(None)


async def stop():
    """From sending `stop`, with two processes"""
    delays_ms = defaultdict(list)
    async with open_stage(BOTS["two"], tool_modules="tests.scenarios.own_tools") as stage:
        for number in range(REPEATS):
            await _stop_model(stage, delays_ms)
            await _stop_tool(stage, stage.options["data_dir"] / str(number), delays_ms)
    return [
        {"Until": name, "Median, ms": median(ms), "Slowest, ms": max(ms)} for name, ms in delays_ms.items()
    ]


async def _stop_model(stage, delays_ms):
    stage.model.script(says("word " * 2000, tokens_per_s=200))
    stage.model.hang_ups.clear()
    question = await stage.mention("Go on for ever")
    reply = await stage.button(question, "Stop")
    order = await stage.reply(question, "stop")
    await until(lambda: stage.model.hang_ups and reply.notes)
    delays_ms["The model's stream is closed"].append(1000 * (stage.model.hang_ups[0] - order.at))
    delays_ms["The reply says “Stopped.”"].append(1000 * (reply.versions[-1][0] - order.at))


async def _stop_tool(stage, path, delays_ms):
    stage.model.script(calls("wait_for", path=str(path)))
    question = await stage.mention("Wait")
    await until(path.with_suffix(".started").exists)
    order = await stage.reply(question, "stop")
    await until(path.with_suffix(".cancelled").exists)
    delays_ms["A running tool is cancelled"].append(since_ms(order.at))


async def startup():
    """With Redis already running"""
    times_ms = defaultdict(list)
    async with open_stage() as stage:
        for _ in range(5):
            for arguments in ["--help"], ["ask", "Hello"]:
                began = time.monotonic()
                child = await stage.spawn(*THREADBOT, *arguments, stdout=asyncio.subprocess.DEVNULL)
                assert await child.wait() == 0
                times_ms[f"`threadbot {arguments[0]}`, until it exits"].append(since_ms(began))
            began = time.monotonic()
            await stage.launch(BOTS["one"])
            times_ms["`threadbot serve`, until it is connected to Slack"].append(since_ms(began))
            await stage.stop()
    return [{"Command": name, "Median, ms": median(ms)} for name, ms in times_ms.items()]
