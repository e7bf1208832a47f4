import pytest

from bot.agent.items import Summary
from tests.fakes.model import calls, says

FILLER = "lorem ipsum " * 60


def respond(asked):
    if asked.instructions.startswith("Summarise"):
        return says("The gist.")
    return says("Noted.") if asked.awaits_answer_to_results else calls("get_current_time", timezone="UTC")


async def converse(world, turns):
    world.model.respond = respond
    question = await world.mention(f"<0> {FILLER}")
    assert await world.answer(question) == ["Noted."]
    for number in range(1, turns):
        assert await world.answer(await world.reply(question, f"<{number}> {FILLER}")) == ["Noted."]
    return question


@pytest.mark.parametrize("api", ["responses", "chat"])
async def test_past_the_threshold_the_older_part_is_summarised_and_the_rest_kept(unstarted, api):
    world = await unstarted.start(model_api=api, compact_at_tokens=1000)
    question = await converse(world, 9)

    summary, *recent = world.model.requests[-1].user_texts
    assert summary == "<summary>\nThe gist.\n</summary>"
    assert f"<8> {FILLER.strip()}" in recent[-1]
    assert "<0>" not in "".join(recent)
    assert "<0>" in (await world.log(question))[0].text


async def test_an_overflow_is_answered_after_a_summary(unstarted):
    world = await unstarted.start(tools=["get_current_time"])
    world.model.context_tokens = 2000
    question = await converse(world, 8)

    assert any(isinstance(item, Summary) for item in await world.log(question))


async def test_a_message_too_long_for_the_model_is_explained_and_the_thread_recovers(unstarted):
    world = await unstarted.start(tools=["none"])
    world.model.context_tokens = 2000
    question = await world.mention("word " * 7000)
    await world.settled(question)
    [reply] = world.slack.replies(question)

    assert "more text than the model can read" in reply.notes[0]
    assert await world.answer(await world.reply(question, "Never mind. Hello?")) == ["OK."]
