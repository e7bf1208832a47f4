"""What both protocols promise."""

import asyncio

import pytest

from bot.agent.items import ModelReply, ToolCall, Usage
from bot.agent.model import TextDelta, ThinkingDelta, UserText
from bot.agent.tool import tool
from tests.fakes.model import Reply, calls, says, together
from tests.models.asking import HELLO, PICTURE, answered, ask, called, events, request, thinking


@tool
def clock(zone: str = "UTC") -> str:
    """Tell the time."""


async def test_text_and_thinking_stream_before_the_whole_reply(fake, model):
    fake.script(says(["Hi", " there"], thinking="Hm", usage=(7, 2)))
    *deltas, reply = await events(model)
    assert deltas == [ThinkingDelta("Hm"), TextDelta("Hi"), TextDelta(" there")]
    assert (reply.text, reply.model, reply.truncated) == ("Hi there", "main", False)
    assert reply.usage == Usage(input_tokens=7, output_tokens=2)
    assert (fake.requests[0].instructions, fake.requests[0].user_texts) == ("Be brief.", ["Hello"])


async def test_parallel_calls_go_back_with_the_providers_ids_and_reasoning(fake, model):
    fake.script(together(calls("clock", zone="CET"), calls("clock"), thinking="Two zones"))
    reply = await ask(model, tools=[clock.spec])
    assert called(reply) == [("clock", '{"zone": "CET"}'), ("clock", "{}")]
    await ask(model, HELLO, *answered(reply), tools=[clock.spec])
    sent = str(fake.requests[1].entries)
    assert fake.requests[1].results == ["clock ran"] * 2
    assert "Two zones" in sent
    assert all(call.provider_id in sent and call.id not in sent for call in reply.calls)


@pytest.mark.parametrize("writer", ["responses", "chat"])
async def test_another_models_history_is_accepted_without_its_reasoning(fake, model, connect, writer):
    fake.script(Reply("Checking.", calls=[("clock", {})], thinking="Private"))
    reply = await ask(await connect("other", model_api=writer))
    await ask(model, HELLO, *answered(reply), ModelReply(text="A stopped dra"), UserText("Go on"))
    assert fake.requests[1].assistant_texts == ["Checking.", "A stopped dra"]
    assert "Private" not in str(fake.requests[1].body)
    assert reply.calls[0].id in str(fake.requests[1].body)


@pytest.mark.parametrize("provider_id", ["", "same", "x" * 65])
async def test_missing_repeated_and_overlong_ids_are_replaced(fake, model, provider_id):
    source = (await ask(model)).source
    made = [ToolCall(provider_id=provider_id, name="clock", arguments="{}") for _ in range(2)]
    await ask(model, HELLO, *(e for call in made for e in answered(ModelReply(calls=[call], source=source))))
    assert made[1].id in str(fake.requests[1].body)


async def test_a_malformed_call_is_kept_as_written_and_replayed_well_formed(fake, model):
    fake.script(Reply(calls=[("functions.clock", '{"zone": "Eur'), ("clock", "")]))
    reply = await ask(model)
    assert called(reply) == [("functions.clock", '{"zone": "Eur'), ("clock", "{}")]
    assert (await ask(model, HELLO, *answered(reply))).text == "OK."


async def test_a_result_whose_call_was_cut_away_is_not_sent(fake, model):
    _, result = answered(ModelReply(calls=[ToolCall(name="clock", arguments="{}")]))
    await ask(model, result, HELLO)
    assert fake.requests[0].results == []


async def test_the_last_step_keeps_the_tools_but_may_not_call_them(fake, model):
    await ask(model, tools=[clock.spec], may_call=False)
    await ask(model, may_call=False)
    assert [(r.tool_names, r.body.get("tool_choice")) for r in fake.requests] == [
        (["clock"], "none"),
        ([], None),
    ]


async def test_an_image_is_sent_only_if_its_bytes_are_given(fake, model):
    await ask(model, PICTURE, images={"F1": b"png"})
    await ask(model, PICTURE)
    assert [asked.images for asked in fake.requests] == [["data:image/png;base64,cG5n"], []]


async def test_surrogates_are_joined_or_replaced(fake, model):
    tokens = ["a\ud83d", "\ude00", "\ude00b\u2028"]
    fake.script(Reply(tokens, thinking="\ud800", calls=[("clock", '{"zone": "\ud800"}')]))
    reply = await ask(model, UserText("\ud800"))
    assert reply.text == "a😀\ufffdb\u2028"
    assert called(reply) == [("clock", '{"zone": "\ufffd"}')]


async def test_a_leading_think_block_is_thinking_however_it_is_split(fake, model):
    text = "\n<think>a < b</think>\n\nUse <think> tags."
    for size in (1, 2, 3, 5, 100):
        fake.script(says([text[start : start + size] for start in range(0, len(text), size)]))
        seen = await events(model)
        assert (thinking(seen), seen[-1].text) == ("a < b", "Use <think> tags.")


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("Hm.\n</think>\n\nYes.", "Yes."),
        ("<", None),
        ("End with </think> then.", None),
        ("```\n</think>\n```", None),
    ],
)
async def test_an_unopened_think_block_is_dropped_and_lookalikes_are_not(fake, model, text, answer):
    fake.script(says(text))
    assert (await ask(model)).text == (answer or text)


async def test_a_finished_stream_leaves_its_connection_for_the_next(fake, model):
    for _ in range(3):
        await ask(model)
    assert len({asked.peer for asked in fake.requests}) == 1


@pytest.mark.parametrize("how", ["close", "cancel"])
async def test_leaving_a_stream_hangs_up(fake, model, how):
    fake.script(says("one two", hold=asyncio.Event()))
    stream = model.stream(request())
    assert await anext(stream) == TextDelta("one")
    if how == "close":
        await stream.aclose()
    else:
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(anext(stream), 0.01)
    async with asyncio.timeout(5):
        while not fake.hang_ups:  # noqa: ASYNC110
            await asyncio.sleep(0.005)
    assert len(fake.requests) == 1
