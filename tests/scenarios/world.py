"""The whole bot, in this process, between a fake Slack, a fake model and fakeredis."""

import asyncio
import time
from contextlib import AsyncExitStack, asynccontextmanager

from bot.agent.items import Conversation
from bot.agent.state import State
from bot.app.server import serve
from bot.app.stores import open_stores
from bot.app.worker import work
from bot.config import Settings
from bot.store.scripts import Keys
from tests.fakes.model import FakeModel
from tests.fakes.redis import FakeRedis
from tests.fakes.slack import APP_TOKEN, BOT_TOKEN, FakeSlack
from tests.fakes.slack_workspace import BOT, TEAM

PATIENCE_S = 20


async def until(condition, patience_s=PATIENCE_S):
    """Wait for something to be true, and return it. The condition may be a coroutine function."""
    deadline = time.monotonic() + patience_s
    while True:
        value = condition()
        if value := await value if asyncio.iscoroutine(value) else value:
            return value
        assert time.monotonic() < deadline, "it never happened"
        await asyncio.sleep(0.01)


def conversation_of(message):
    return Conversation(TEAM, message.channel, message.thread)


class World:
    def __init__(self, slack, model, redis, data_dir):
        self.slack, self.model, self.redis = slack, model, redis
        self.options = {
            "slack_bot_token": BOT_TOKEN,
            "slack_app_token": APP_TOKEN,
            "slack_api_url": f"{slack.url}/api/",
            "slack_rate_factor": slack.rate_factor,
            "openai_base_url": model.url,
            "redis_url": redis.url,
            "data_dir": data_dir,
        }
        self.stores = None
        self._processes = []

    async def start(self, **options):
        """Run a worker and a server. Settings stay in force for later starts."""
        self.options |= options
        await self.start_worker()
        await self.start_server()
        return self

    async def start_worker(self):
        await self._run(lambda ready: work(Settings(**self.options), ready))

    async def start_server(self):
        sockets = len(self.slack.sockets)
        await self._run(lambda ready: serve(Settings(**self.options), announce=ready))
        await until(lambda: len(self.slack.sockets) > sockets or not self.options["slack_app_token"])

    async def stop(self):
        """Like SIGTERM."""
        processes, self._processes = self._processes, []
        for process in processes:
            process.cancel()
        await asyncio.gather(*processes, return_exceptions=True)
        await until(lambda: not self.slack.sockets)

    async def restart(self, **options):
        await self.stop()
        await self.start(**options)

    async def mention(self, text, **options):
        return await self.slack.say(f"<@{BOT}> {text}", **options)

    async def reply(self, to, text, **options):
        return await self.slack.say(text, channel=to.channel, thread=to.thread, **options)

    async def settled(self, question):
        """Wait until every event is acknowledged, and the thread has nothing left to do for now."""

        async def idle():
            keys = Keys.of(conversation_of(question))
            async with self.stores.redis.pipeline() as pipeline:
                return (
                    not any(await pipeline.llen(keys.inbox).hget(keys.meta, "owner").execute())
                    and not await working()
                )

        async def working():
            turn = State(conversation_of(question), await self.log(question)).turn
            return turn and not (turn.undecided and not any(call.dispatch for call in turn.open_calls))

        await until(lambda: not self.slack.unacknowledged)
        await until(idle)

    async def answer(self, question):
        """The words of each of the bot's messages after the question, once all is settled."""
        await self.settled(question)
        return [reply.words for reply in self.slack.replies(question)]

    async def ask(self, text, **options):
        return await self.answer(await self.mention(text, **options))

    async def button(self, question, label):
        """The reply that has this button, once there is one."""
        return await until(
            lambda: next((r for r in self.slack.replies(question) if label in r.buttons), None)
        )

    async def log(self, message):
        return await self.stores.conversations.log(conversation_of(message))

    async def stored(self):
        """Every value in Redis, as one text."""
        redis = self.stores.redis
        read = {
            b"string": redis.get,
            b"hash": redis.hgetall,
            b"set": redis.smembers,
            b"list": lambda key: redis.lrange(key, 0, -1),
            b"zset": lambda key: redis.zrange(key, 0, -1),
            b"stream": redis.xrange,
            b"none": redis.get,
        }
        return str([await read[await redis.type(key)](key) for key in await redis.keys()])

    async def _run(self, start):
        ready = asyncio.Event()
        process = asyncio.create_task(start(lambda *_: ready.set()))
        self._processes.append(process)
        await until(lambda: ready.is_set() or process.done())
        if process.done():
            process.result()


@asynccontextmanager
async def open_world(data_dir, *, rate_factor=100):
    async with AsyncExitStack() as stack:
        fakes = FakeSlack(rate_factor=rate_factor), FakeModel(), FakeRedis()
        world = World(*[await stack.enter_async_context(fake.serve()) for fake in fakes], data_dir)
        world.stores = await stack.enter_async_context(open_stores(Settings(**world.options)))
        stack.push_async_callback(world.stop)
        yield world
        assert not world.model.rejected, "a provider would have refused a history"
