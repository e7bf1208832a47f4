"""Work that crashes whoever takes it up is dropped in the end, in so many words, and the thread goes on."""

import asyncio

import pytest
from fakeredis import FakeAsyncRedis

from bot.agent.items import Conversation, Message, ModelReply, Person
from bot.agent.loop import Agent
from bot.store.audit import Audit
from bot.store.conversations import Conversations
from bot.store.entries import Post
from bot.store.scripts import DUE
from bot.workers.turns import GIVING_UP, MAX_CRASHES, Turns

THREAD = Conversation("T1", "C1", "1.0")


class Fragile:
    """A surface and a model, one part of which breaks on any question that names it."""

    def __init__(self):
        self.said, self.crashes = [], 0

    async def admit(self, post, journal):
        self._break("admit", post.id)
        return [Message(author=Person(id="U1", name="Ann"), text=post.id)]

    async def stream(self, request):
        self._break("model", self._question)
        yield ModelReply(text="Fine.")

    async def show(self, view, journal):
        self._question = view.turn.questions[-1].text
        while not view.turn.ending:
            view.stepped.clear()
            await view.stepped.wait()
        self._break("show", self._question)
        self.said.append(view.text or view.closing)

    async def apologise(self, journal, text):
        self.said.append(text)

    def _break(self, part, question):
        if part == question:
            self.crashes += 1
            raise KeyError(part)


async def answers(*posts):
    async with FakeAsyncRedis() as redis:
        fragile, conversations = Fragile(), Conversations(redis, 30, lambda *_: asyncio.sleep(0))
        turns = Turns(conversations, fragile, lambda _: asyncio.sleep(0, Agent(fragile)), None, Audit(redis))
        for text, asks in posts:
            post = Post(id=text, message={}, explicit=asks, asks=asks)
            await conversations.submit(THREAD, post, create=True)
            for _ in range(MAX_CRASHES + 1):
                await turns.wake(str(THREAD))
            assert not await redis.exists(DUE)
        assert fragile.crashes == MAX_CRASHES
        return fragile.said


@pytest.mark.parametrize("part", ["admit", "model", "show"])
async def test_a_turn_that_keeps_crashing_is_given_up_and_says_so(part):
    assert await answers((part, True), ("hello", True)) == [GIVING_UP, "Fine."]


async def test_nobody_is_apologised_to_for_a_message_that_asked_nothing():
    assert await answers(("admit", False), ("hello", True)) == ["Fine."]
