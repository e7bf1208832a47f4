import json

import pytest

from tests.fakes.model import FakeModel, Reply, calls, fails, says, together
from tests.fakes.slack import BOT_TOKEN
from tests.scenarios.world import until


@pytest.mark.parametrize("api", ["responses", "chat"])
async def test_a_tool_answers_and_a_follow_up_is_understood(unstarted, api):
    world = await unstarted.start(model_api=api)
    world.model.script(
        calls("get_public_holidays", year="2026", country_code="fr"),
        says("Easter Monday."),
        says("Showa Day."),
    )

    question = await world.mention("what is the next public holiday in France?")
    assert await world.answer(question) == ["Easter Monday."]
    assert await world.answer(await world.reply(question, "and in Japan?")) == ["Showa Day."]

    last = world.model.requests[-1]
    assert "2026-04-06" in json.dumps(last.results)
    assert last.assistant_texts == ["Easter Monday."]
    assert "and in Japan?" in last.user_texts[-1]
    assert not question.reactions


async def test_the_calls_of_one_step_run_side_by_side(equipped, tmp_path):
    first, second = str(tmp_path / "first"), str(tmp_path / "second")
    equipped.model.script(
        together(calls("wait_for", path=first), calls("wait_for", path=second)), says("Done.")
    )
    question = await equipped.mention("Go")
    await until((tmp_path / "first.started").exists)
    await until((tmp_path / "second.started").exists)
    (tmp_path / "first").touch()
    (tmp_path / "second").touch()

    assert await equipped.answer(question) == ["Done."]
    assert equipped.model.requests[-1].results == ["It is there."] * 2


async def test_every_way_that_a_call_can_fail_reaches_the_model_as_an_error(equipped):
    faulty = [
        ("no_such_tool", {}),
        ("get_current_time", '{"timezone": '),
        ("get_current_time", {"zone": "UTC"}),
        ("explode", {}),
        ("dawdle", {}),
    ]
    equipped.model.script(Reply(calls=faulty), says("None of that worked."))

    assert await equipped.ask("Go") == ["None of that worked."]
    errors = [json.loads(result)["error"] for result in equipped.model.requests[-1].results]
    assert all(error.keys() == {"type", "message", "retryable"} for error in errors)
    types = ["KeyError", "invalid_arguments", "invalid_arguments", "timeout", "unknown_tool"]
    assert sorted(error["type"] for error in errors) == types


async def test_the_step_limit_ends_in_an_answer(unstarted):
    world = await unstarted.start(max_steps=3)
    again = calls("get_current_time", timezone="UTC")
    world.model.respond = lambda asked: says("So far.") if asked.body.get("tool_choice") == "none" else again

    assert await world.ask("Go on for ever") == ["So far."]
    assert len(world.model.requests) == 3


async def test_a_model_that_ignores_the_step_limit_is_cut_off_in_plain_words(unstarted):
    world = await unstarted.start(max_steps=2)
    world.model.respond = lambda asked: calls("get_current_time", timezone="UTC")
    question = await world.mention("Go on for ever")
    await world.settled(question)

    [reply] = world.slack.replies(question)
    assert "limit of steps" in reply.notes[0]


async def test_a_failure_is_named_in_our_words_and_the_thread_stays_usable(world):
    world.model.script(fails(401, "Incorrect key sk-abc", code="invalid_api_key"), says("Better now."))
    question = await world.mention("Hi")
    await world.settled(question)

    [reply] = world.slack.replies(question)
    assert "key" in reply.notes[0]
    assert "sk-abc" not in json.dumps(world.slack.calls)
    assert await world.answer(await world.reply(question, "Again?")) == ["Better now."]


async def test_a_fallback_on_another_protocol_takes_over_in_mid_turn(unstarted):
    async with FakeModel(lambda asked: says("From the spare.")).serve() as spare:
        fallback = {"fallback_models": ["spare"], "fallback_base_url": spare.url}
        world = await unstarted.start(model_api="responses", **fallback)
        thoughtful = together(calls("get_current_time", timezone="Asia/Tokyo"), thinking="Hmm.")
        world.model.script(thoughtful, fails(429, code="insufficient_quota"))

        assert await world.ask("Time?") == ["From the spare."]
        assert "+09:00" in spare.requests[0].results[0]
        assert not spare.rejected


async def test_the_operators_instructions_reach_the_model(unstarted):
    world = await unstarted.start(instructions="Answer in Welsh.")
    await world.ask("Hi")
    assert world.model.requests[0].instructions.endswith("Answer in Welsh.")


async def test_a_secret_in_a_tools_output_reaches_neither_the_model_nor_redis(equipped):
    equipped.model.script(calls("environment"), says("Done."))
    await equipped.ask("Go")

    assert equipped.model.requests[-1].results == ["token=[redacted]"]
    assert BOT_TOKEN not in await equipped.stored()
