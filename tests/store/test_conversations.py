import asyncio

import pytest
from fakeredis import FakeAsyncRedis

from bot.agent.items import TERMINAL, Conversation, Message, Person, ToolResult, now
from bot.errors import SetupError
from bot.store.chores import in_background, repeat
from bot.store.conversations import Conversations
from bot.store.entries import Post
from bot.store.journal import LeaseLost
from bot.store.scripts import DUE, FORMAT, RECENT, Keys
from tests.scenarios.world import until

THREAD = Conversation("T1", "C1", "1.0")


def message(text):
    return Message(id=text, author=Person(id="U1", name="Ann"), text=text)


@pytest.fixture
async def redis():
    async with FakeAsyncRedis(version=(6, 2)) as redis:
        yield redis


@pytest.fixture
def woken():
    return []


@pytest.fixture
async def conversations(redis, woken):
    async def wake(conversation, cause):
        woken.append(conversation)

    conversations = Conversations(redis, 30, wake, lease_s=600)
    await conversations.submit(THREAD, message("first"), key="first", create=True)
    woken.clear()
    return conversations


async def lapse(conversations, redis):
    """The lease runs out, and someone finds it so."""
    await redis.zadd(DUE, {str(THREAD): 1})
    async with conversations.lease(THREAD) as finder:
        assert not finder


async def test_a_duplicate_stores_nothing_but_still_wakes(conversations, woken):
    assert await conversations.submit(THREAD, message("again"), key="first")

    assert woken == [THREAD]
    async with conversations.lease(THREAD) as journal:
        assert [entry.text for entry in journal.inbox] == ["first"]


async def test_a_conversation_has_one_holder_at_a_time(conversations):
    async with conversations.lease(THREAD) as first, conversations.lease(THREAD) as second:
        assert first
        assert not second


async def test_a_holder_that_was_replaced_can_change_nothing(conversations, redis):
    async with conversations.lease(THREAD) as old:
        await lapse(conversations, redis)
        await redis.zadd(DUE, {str(THREAD): 1})
        async with conversations.lease(THREAD) as new:
            for write in (old.append([message("stale")], consumed=1), old.save_note("reply", "stale")):
                with pytest.raises(LeaseLost):
                    await write
            await old.release(None)
            await old.abandon(crashed=True)

            await new.append([message("fresh")])

            assert (new.unclean, new.crashes, len(new.inbox)) == (True, 1, 1)
    assert [item.text for item in await conversations.log(THREAD)] == ["fresh"]
    assert not await redis.hget(Keys.of(THREAD).meta, "note:reply")


async def test_a_holder_that_only_lost_redis_keeps_its_lease_each_time(conversations, redis):
    async with conversations.lease(THREAD) as journal:
        for text in ("one", "two"):
            await lapse(conversations, redis)
            await journal.append([message(text)])

    assert len(await conversations.log(THREAD)) == 2


async def test_input_that_lands_as_the_holder_lets_go_is_not_stranded(conversations, redis, woken):
    async with conversations.lease(THREAD) as journal:
        await journal.append(journal.inbox, consumed=1)
        await conversations.submit(THREAD, message("just in time"))

        assert not await journal.release(None)
        await journal.append(journal.inbox, consumed=1)
        assert await journal.release(None)
    assert not woken
    assert not await redis.exists(DUE)


async def test_every_script_is_safe_to_run_twice():
    class Stuttering(FakeAsyncRedis):
        """As when a reply is lost, and the client sends its command again."""

        async def evalsha(self, *arguments):
            await super().evalsha(*arguments)
            return await super().evalsha(*arguments)

    async with Stuttering() as redis:
        conversations = Conversations(redis, 30, lambda *_: asyncio.sleep(0))
        for text in ("one", "two"):
            await conversations.submit(THREAD, message(text), key=text, create=True)
        assert await conversations.begin_call(THREAD, "call") == "new"
        async with conversations.lease(THREAD) as journal:
            await journal.append(journal.inbox[:1], consumed=1)
            assert (journal.crashes, [entry.text for entry in journal.inbox]) == (0, ["two"])
        assert [item.text for item in await conversations.log(THREAD)] == ["one"]


async def test_a_call_is_new_once_and_never_starts_after_its_result(conversations):
    assert [await conversations.begin_call(THREAD, "a") for _ in range(2)] == ["new", "started"]

    async with conversations.lease(THREAD) as journal:
        await journal.append([ToolResult(call_id="b", status="cancelled", text="")])

    assert await conversations.begin_call(THREAD, "b") == "over"


async def test_a_late_call_leaves_nothing_of_an_erased_conversation(conversations, redis):
    await conversations.erase(THREAD)

    assert await conversations.begin_call(THREAD, "a") == "over"
    assert not await redis.keys()


async def test_the_sweep_wakes_only_what_is_overdue_and_drops_what_has_expired(conversations, redis, woken):
    held = Conversation("T1", "C1", "2.0")
    await conversations.submit(held, message("other"), create=True)
    await redis.zadd(RECENT, {"T1:C1:0.1": 1})
    async with conversations.lease(held), conversations.lease(THREAD) as journal:
        await journal.append([], consumed=1)
        await journal.release(now())
        woken.clear()

        async def trimmed():
            return await redis.zcard(RECENT) == 2

        async with in_background(conversations.sweep()):
            await until(trimmed)

    assert woken == [THREAD]


async def test_a_terminal_that_died_leaves_servers_nothing_to_do_and_expires(conversations, redis):
    terminal = Conversation(TERMINAL, "local-ann", "1")
    await conversations.erase(THREAD)
    await conversations.submit(terminal, message("hello"), key="hello", create=True)

    async with conversations.lease(terminal) as journal:
        await journal.append(journal.inbox, consumed=1)

    assert not await redis.exists(DUE)
    assert [key.decode() for key in await redis.keys() if await redis.ttl(key) < 0] == [RECENT]


async def test_a_newer_format_is_left_to_those_who_can_read_it(conversations, redis):
    await redis.hset(Keys.of(THREAD).meta, "format", FORMAT + 1)

    with pytest.raises(SetupError, match="newer"):
        async with conversations.lease(THREAD):
            pass

    assert not await redis.hget(Keys.of(THREAD).meta, "owner")


async def test_half_a_surrogate_pair_can_be_stored(conversations):
    await conversations.submit(THREAD, Post(id="2", message={"text": "cut \ud83d"}, explicit=True, asks=True))

    async with conversations.lease(THREAD) as journal:
        assert journal.inbox[-1].message == {"text": "cut ?"}


async def test_a_chore_that_raises_is_logged_and_goes_on(caplog):
    rounds = []

    async def chore():
        rounds.append(1)
        raise KeyError

    async with in_background(repeat(chore, rest_s=0)):
        await until(lambda: len(rounds) > 1)

    assert "a chore failed" in caplog.text
