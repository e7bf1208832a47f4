"""A stream that cannot go on is taken over by editing, with nothing lost or repeated."""

import asyncio

import pytest

from tests.fakes.model import calls, says
from tests.fakes.slack import LOST
from tests.fakes.slack_workspace import TEAM
from tests.scenarios.replies import OWN_TOOLS, WHOLE, ending, half_answered, reservations, showing, use_up
from tests.scenarios.world import until

COUNTING = " ".join(map(str, range(20)))


@pytest.fixture
async def world(unstarted):
    return await unstarted.start(slack_streaming="native", tool_modules=OWN_TOOLS)


async def test_a_stream_names_its_reader_and_spends_no_edit(world):
    question, _, hold = await half_answered(world)
    hold.set()

    assert await ending(world, question) == [WHOLE]
    start = dict(world.slack.calls)["chat.startStream"]
    assert (start["recipient_user_id"], start["recipient_team_id"]) == ("U0ANN", TEAM)
    assert world.slack.count("chat.update") == 0


async def test_each_call_is_a_card_that_ends_as_the_call_did(world, tmp_path):
    both = [*calls("wait_for", path=str(tmp_path / "file")).calls, *calls("explode").calls]
    world.model.script(says("", calls=both), says("Done."))
    question = await world.mention("Go")
    reply = await showing(world, question, lambda reply: reply.cards)
    (tmp_path / "file").touch()

    assert await ending(world, question) == ["Done."]
    assert {c["title"]: c["status"] for c in reply.cards.values()} == {
        "wait_for": "complete",
        "explode": "error",
    }


@pytest.mark.parametrize("obstacle", ["refused", "chat.startStream", "chat.stopStream"])
async def test_a_stream_that_is_refused_or_has_no_budget_is_not_begun(world, obstacle):
    if obstacle == "refused":
        world.slack.fail("chat.startStream", "unknown_method")
    else:
        await use_up(world, obstacle)
    question, reply, hold = await half_answered(world)
    assert reply.streamed is None
    assert "chat.stopStream" not in await reservations(world)
    hold.set()

    assert await ending(world, question) == [WHOLE]


async def test_an_expired_stream_is_finished_by_editing(world):
    question, reply, hold = await half_answered(world)
    reply.streaming = False
    hold.set()

    assert await ending(world, question) == [WHOLE]


@pytest.mark.parametrize("fault", ["msg_too_long", "stopped_by_user", LOST, "no budget"])
async def test_a_reply_goes_on_growing_when_an_append_fails(world, fault):
    if fault == "no budget":
        world.slack.fault = lambda method, _: "ratelimited" if method == "chat.appendStream" else None
        world.slack.retry_after_s = 30
    else:
        world.slack.fail("chat.appendStream", fault)
    question, reply, hold = await half_answered(world, COUNTING, tokens_per_s=20)
    await until(lambda: reply.words.endswith(" 9") and not reply.streaming)
    hold.set()

    assert await ending(world, question) == [COUNTING]
    assert all(COUNTING.startswith(words) for _, words in reply.versions)


async def test_a_full_stream_goes_on_in_further_messages(world):
    question, reply, hold = await half_answered(world, ["Start.", " word" * 3000])
    assert reply.streaming
    hold.set()

    assert " ".join(await ending(world, question)).split() == ["Start.", *["word"] * 3000]
    assert not world.slack.refusals


async def test_streamed_text_that_must_be_retracted_is_edited_away(world):
    question, reply, hold = await half_answered(world, fault="drop")
    assert reply.streaming
    second = asyncio.Event()
    world.model.script(says("A new answer here.", hold=second))
    hold.set()
    await until(lambda: reply.words == "A new")
    second.set()

    assert await ending(world, question) == ["A new answer here."]


async def test_the_answer_to_an_interjection_stands_below_it(world):
    question, _, hold = await half_answered(world)
    interjection = await world.reply(question, "And then?")
    await until(lambda: not world.slack.unacknowledged)
    hold.set()

    assert await ending(world, question) == [WHOLE, "OK."]
    assert await world.answer(interjection) == ["OK."]
