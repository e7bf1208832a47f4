import asyncio
import re

from bot.agent.items import Stop
from bot.slack.incoming.catch_up import MAX_AGE_S, MAX_CALLS
from bot.store.connection import PREFIX
from tests.fakes.model import calls, says
from tests.fakes.slack_workspace import BOT
from tests.scenarios.world import conversation_of, until

# Each of these has a bound in place of an expiry: see docs/guarantees.md.
BOUNDED = re.compile(
    rf"{PREFIX}:(conversations|audit|tools|schedules.*|memor.*|(turns|tools):(stream|workers|task-workers:.*))"
)


async def heard(world, since=""):
    """Wait until the bot next notes that it has missed nothing."""

    async def moved():
        return (at := await world.stores.heard.get()) != since and at

    return await until(moved)


async def go_down(world):
    await heard(world)
    await world.stop()


async def come_back(world):
    before = await world.stores.heard.get()
    await world.start_server()
    await heard(world, before)


async def test_an_event_is_not_acknowledged_until_redis_has_it(world, caplog):
    world.redis.up.clear()
    question = await world.slack.say("hello", channel="D0ANN")
    await until(lambda: "Failed to run listener" in caplog.text)
    assert world.slack.unacknowledged

    world.redis.up.set()
    await world.slack.retry()

    assert await world.answer(question) == ["OK."]


async def test_a_silent_socket_is_replaced_and_what_it_swallowed_is_answered(world, caplog):
    await heard(world)
    world.slack.deaf.update(world.slack.sockets)
    world.slack.fail("apps.connections.open", "internal_error")

    question = await world.mention("anyone there?")

    await until(lambda: world.slack.replies(question), 40)
    await world.slack.retry()
    assert await world.answer(question) == ["OK."]
    assert "connection to Slack was lost" in caplog.text


async def test_what_was_missed_while_down_is_answered_once(world):
    slack = world.slack
    joined = await world.mention("before")
    await world.settled(joined)
    strangers = slack.add("lunch?", ago_s=3600)
    await go_down(world)
    missed = [
        slack.add(f"<@{BOT}> a mention"),
        slack.add("a DM", channel="D0BOB", user="U0BOB"),
        slack.add("a follow-up", thread=joined.ts),
        slack.add(f"<@{BOT}> a mention in an older thread", thread=strangers.ts),
    ]
    chatter = slack.add("not for the bot")
    too_old = slack.add(f"<@{BOT}> yesterday", ago_s=MAX_AGE_S + 60)
    await world.stores.heard.set("1")

    await come_back(world)
    for message in missed:
        await slack.announce(message)  # Slack's own retries.

    assert [await world.answer(message) for message in missed] == [["OK."]] * 4
    assert not slack.replies(chatter) + slack.replies(too_old)
    assert len(world.model.requests) == 5


async def test_a_first_start_answers_nothing_from_the_past(unstarted):
    old = unstarted.slack.add(f"<@{BOT}> before you were installed")

    await unstarted.start_server()
    await heard(unstarted)

    assert await unstarted.answer(old) == []


async def test_catching_up_is_bounded_in_calls_and_outlives_a_channel_that_refuses(world, caplog):
    await go_down(world)
    slack = world.slack
    slack.add("a channel that refuses", channel="C0SHUT")
    slack.fail("conversations.history", "not_in_channel")
    question = slack.add(f"<@{BOT}> hello")
    for number in range(MAX_CALLS):
        slack.add("chatter", channel=f"C1{number}")

    await come_back(world)

    assert await world.answer(question) == ["OK."]
    assert slack.count("conversations.history") <= MAX_CALLS
    assert "catching up stopped at its limit" in caplog.text


async def test_a_turn_that_is_draining_still_hears_a_stop(world):
    world.model.script(says("One two three four.", hold=asyncio.Event()))
    question = await world.mention("count")
    reply = await world.button(question, "Stop")

    stopping = asyncio.create_task(world.stop())
    await until(lambda: not world.slack.sockets)
    await world.stores.conversations.submit(conversation_of(question), Stop())
    await stopping

    assert (reply.words, reply.notes) == ("One two", ["Stopped."])


async def test_every_key_has_an_expiry_or_a_bound(equipped, tmp_path):
    world, redis = equipped, equipped.stores.redis
    world.model.script(calls("remember", fact="Herons wade."), says("Noted."))
    await world.ask("remember this", files=[world.slack.file("notes.txt", b"herons")])
    await world.slack.say("a reply in a thread of strangers", thread=world.slack.add("lunch?").ts)
    world.model.script(calls("deploy", target=str(tmp_path / "deployed")), says("Deployed."))
    question = await world.mention("deploy")
    await world.slack.click(await world.button(question, "Approve"), "Approve")
    await world.settled(question)
    world.model.script(calls("wait_for", path=str(tmp_path / "never")))
    question = await world.mention("wait")
    await until((tmp_path / "never.started").exists)
    await world.reply(question, "stop")
    await world.settled(question)
    await world.stop()

    lasting = [key.decode() for key in await redis.keys() if await redis.ttl(key) == -1]

    assert [key for key in lasting if not BOUNDED.fullmatch(key)] == []
    assert await world.stores.tool_queue.depth() == 0
