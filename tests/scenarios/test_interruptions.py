import asyncio
import json

import pytest

from tests.fakes.model import calls, says
from tests.scenarios.world import until


async def half_answered(world):
    hold = asyncio.Event()
    world.model.script(says("one two three four", hold=hold))
    question = await world.mention("Count")
    return question, await world.button(question, "Stop"), hold


@pytest.mark.parametrize("way", ["stop", " Stop! ", "<@U0BOT> stop", "the button"])
async def test_a_stop_closes_the_stream_and_keeps_the_partial_text(world, way):
    question, reply, _ = await half_answered(world)
    await (world.slack.click(reply, "Stop") if way == "the button" else world.reply(question, way))
    await world.settled(question)

    await until(lambda: world.model.hang_ups)
    assert (reply.words, reply.notes, reply.buttons) == ("one two", ["Stopped."], {})
    assert await world.answer(await world.reply(question, "Go on")) == ["OK."]
    assert world.model.requests[-1].assistant_texts == ["one two"]


async def test_a_stop_cancels_a_running_tool(equipped, tmp_path):
    equipped.model.script(calls("wait_for", path=str(tmp_path / "file")))
    question = await equipped.mention("Go")
    await until((tmp_path / "file.started").exists)
    await equipped.reply(question, "stop")

    await until((tmp_path / "file.cancelled").exists)
    await equipped.answer(await equipped.reply(question, "Well?"))
    assert json.loads(equipped.model.requests[-1].results[0])["error"]["type"] == "cancelled"


async def test_stop_the_deploy_is_an_ordinary_message_and_quick_ones_get_one_answer(world):
    question, reply, hold = await half_answered(world)
    await world.reply(question, "stop the deploy")
    last = await world.reply(question, "and tell Bob")
    await until(lambda: not world.slack.unacknowledged)
    hold.set()

    assert await world.answer(last) == ["OK."]
    assert reply.words == "one two three four"
    _, second = world.model.requests
    assert ["deploy" in second.user_texts[1], "Bob" in second.user_texts[2]] == [True, True]


async def test_a_message_before_the_first_words_restarts_the_step(world):
    world.model.script(says("Never seen.", first_token_s=60), says("Both."))
    question = await world.mention("First")
    await until(lambda: world.model.requests)
    await world.reply(question, "Second")

    assert await world.answer(question) == ["Both."]
    assert len(world.model.requests[-1].user_texts) == 2


async def test_a_message_during_a_tool_call_reaches_the_next_step(equipped, tmp_path):
    equipped.model.script(calls("wait_for", path=str(tmp_path / "file")), says("Both."))
    question = await equipped.mention("Go")
    await until((tmp_path / "file.started").exists)
    extra = await equipped.reply(question, "In French, please")
    await until(lambda: not equipped.slack.unacknowledged)
    (tmp_path / "file").touch()

    assert await equipped.answer(extra) == ["Both."]
    assert await equipped.answer(question) == ["Both."]
    assert "French" in equipped.model.requests[-1].user_texts[-1]
