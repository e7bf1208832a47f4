"""Several people, or several messages, in one turn."""

import asyncio

import pytest

from bot.agent.items import Message, Person
from tests.fakes.model import calls, says
from tests.scenarios.shortcuts import seen
from tests.scenarios.world import conversation_of, until


async def working(world, tmp_path, *then, **where):
    """A question whose first tool runs until the returned file is touched."""
    gate = tmp_path / "gate"
    world.model.script(calls("wait_for", path=str(gate)), *then)
    question = await world.mention("Go", **where)
    await until(gate.with_suffix(".started").exists)
    return question, gate


async def logged(world, message):
    async def found():
        return any(getattr(item, "id", "") == message.ts for item in await world.log(message))

    await until(found)
    return message


async def streaming(world, text="one two three four"):
    world.model.script(says(text, hold=asyncio.Event()))
    question = await world.mention("Count")
    return question, await world.button(question, "Stop")


async def test_a_bystander_cannot_take_a_turn_over(equipped, tmp_path):
    target = tmp_path / "runs"
    question, gate = await working(equipped, tmp_path, calls("deploy", target=str(target)), says("Done."))
    await logged(equipped, await equipped.reply(question, "nice", user="U0BOB"))
    gate.touch()
    card = await equipped.button(question, "Approve")

    await equipped.slack.click(card, "Approve", user="U0BOB")
    await equipped.settled(question)
    assert not target.exists()
    await equipped.slack.click(card, "Approve")
    await equipped.settled(question)
    assert target.exists()


async def test_deleting_an_interjection_leaves_the_turn_with_its_asker(equipped, tmp_path):
    question, gate = await working(equipped, tmp_path, calls("remember", fact="Mine"), channel="D0ANN")
    await equipped.slack.delete(await logged(equipped, await equipped.reply(question, "oops")))
    await until(lambda: not equipped.slack.unacknowledged)
    gate.touch()
    await equipped.settled(question)

    assert [(memory.scope, memory.fact) for memory in await equipped.stores.memories.by("U0ANN")] == [
        ("U0ANN", "Mine")
    ]


@pytest.mark.parametrize("ending", ["stop", "delete"])
async def test_a_question_behind_an_interrupted_turn_gets_its_own_answer(world, ending):
    question, reply = await streaming(world)
    waiting = await world.reply(question, "And me?", user="U0BOB")
    await until(lambda: not world.slack.unacknowledged)
    await (world.slack.click(reply, "Stop") if ending == "stop" else world.slack.delete(question))

    assert await world.answer(waiting) == ["OK."]
    assert (reply in world.slack.replies(question)) == (ending == "stop")
    assert not (question.reactions and ending == "stop") and not waiting.reactions


async def test_a_stop_covers_the_stoppers_own_waiting_message(world):
    question, _ = await streaming(world)
    waiting = await world.reply(question, "No, wait", user="U0BOB")
    await until(lambda: not world.slack.unacknowledged)
    await world.reply(question, "stop", user="U0BOB")
    await world.settled(waiting)

    assert len(world.model.requests) == 1


async def test_a_stop_that_is_delivered_late_does_not_stop_a_later_turn(world):
    first = await world.mention("One")
    await world.settled(first)
    stop, hold = world.slack.add("stop", thread=first.ts), asyncio.Event()
    world.model.script(says("a b c d", hold=hold))
    second = await world.reply(first, "Two")
    await world.button(second, "Stop")
    await world.slack.announce(stop)
    await until(lambda: not world.slack.unacknowledged)
    hold.set()

    assert await world.answer(second) == ["a b c d"]


async def test_a_withdrawn_answer_leaves_redis_too(world):
    question, _ = await streaming(world, "hunter2 is weak, and so on")
    await world.slack.delete(question)
    await world.settled(question)

    assert not world.slack.replies(question)
    assert "hunter2" not in await world.stored()


async def test_a_memory_stays_in_sight_when_its_question_is_withdrawn(world):
    world.model.script(calls("remember", fact="Tuesdays"), says("one two", hold=asyncio.Event()))
    question = await world.mention("Remember")
    await world.button(question, "Stop")
    await world.slack.delete(question)
    await world.settled(question)

    [reply] = world.slack.replies(question)
    assert (reply.words, reply.notes) == ("", ["Remembered for this channel: Tuesdays"])


async def test_someone_behind_an_open_approval_is_told_and_then_answered(equipped, tmp_path):
    equipped.model.script(calls("deploy", target=str(tmp_path / "runs")))
    question = await equipped.mention("Deploy")
    card = await equipped.button(question, "Approve")
    waiting = await equipped.reply(question, "What is 2 + 2?", user="U0BOB")
    await equipped.settled(waiting)
    assert equipped.slack.ephemerals == [
        ("U0BOB", "I will answer once <@U0ANN> has decided on the request above.")
    ]

    await equipped.slack.click(card, "Deny")
    assert await equipped.answer(waiting) == ["OK."]
    assert "2 + 2" in seen(equipped)


async def test_a_reminder_that_causes_a_summary_leaves_the_thread_muted(unstarted):
    world = await unstarted.start(compact_at_tokens=500)
    question = await world.mention("Hello")
    for text in ("mute", *["pad " * 200] * 3):
        await world.settled(question)
        await world.reply(question, text)
    await world.settled(question)
    reminder = Message(author=Person(id="U0ANN", name="Ann"), text="Stand up", scheduled=True)
    await world.stores.conversations.submit(conversation_of(question), reminder)
    await world.settled(question)

    assert "<summary>" in seen(world)
    assert await world.answer(await world.reply(question, "Lunch?")) == []
