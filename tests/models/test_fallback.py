import asyncio

import pytest

from bot.agent.model import ContextOverflow, DraftDiscarded, ModelError, TextDelta
from bot.models.errors import Cause
from tests.fakes.model import FakeModel, Reply, calls, fails, says
from tests.models.asking import HELLO, PICTURE, answered, ask, events, request


@pytest.mark.parametrize("fault", ["drop", "end", "stall"])
async def test_half_an_answer_is_discarded_and_asked_for_again(fake, connect, fault):
    fake.script(says("half way", fault=fault, tokens_per_s=50), says("Whole"))
    *deltas, reply = await events(await connect(model_stall_s=0.3 if fault == "stall" else 60))
    assert deltas == [TextDelta("half"), DraftDiscarded(), TextDelta("Whole")]
    assert reply.text == "Whole"


@pytest.mark.parametrize(
    "first",
    [
        fails(500),
        fails(429, code="rate_limit_exceeded"),
        Reply(raw=b'{"plain": "json"}'),
        Reply(raw=b"data: {oops\n\n"),
        Reply(raw=b"data: [1]\n\n"),
        Reply(raw=[{"error": {"type": "server_error"}}]),
    ],
)
async def test_a_passing_fault_is_retried(fake, model, first):
    fake.script(first)
    assert [event.text for event in await events(model)] == ["OK.", "OK."]


async def test_a_slow_reader_is_not_a_stalled_model(fake, connect):
    async for _ in (await connect(model_stall_s=0.2)).stream(request()):
        await asyncio.sleep(0.25)
    assert len(fake.requests) == 1


async def test_a_second_stall_ends_the_attempts(fake, connect):
    fake.respond = lambda asked: Reply(fault="stall")
    with pytest.raises(ModelError, match="stopped responding"):
        await ask(await connect(model_stall_s=0.15))
    assert len(fake.requests) == 2


async def test_retry_after_is_waited_for(fake, model):
    fake.script(fails(429, headers={"Retry-After": "0.1"}))
    await ask(model)
    assert fake.requests[1].at - fake.requests[0].at >= 0.09


@pytest.mark.parametrize(
    ("reply", "cause", "attempts"),
    [
        (
            fails(429, "sk-echo", type="insufficient_quota", code="credit_balance_exhausted"),
            Cause.NO_CREDIT,
            1,
        ),
        (fails(402, "sk-echo"), Cause.NO_CREDIT, 1),
        (fails(401, "sk-echo", code="sk-echo"), Cause.BAD_KEY, 1),
        (Reply(fault=400, error=[{"error": {"message": "API key not valid: sk-echo"}}]), Cause.BAD_KEY, 1),
        (fails(404, "sk-echo"), Cause.UNKNOWN_MODEL, 1),
        (fails(400, "sk-echo", code="model_not_found"), Cause.UNKNOWN_MODEL, 1),
        (fails(400, "sk-echo", code="content_filter"), Cause.FILTERED, 1),
        (fails(400, "sk-echo"), Cause.REJECTED, 1),
        (fails(429, "sk-echo", {"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}), Cause.RATE_LIMITED, 1),
        (fails(503, "sk-echo"), Cause.UNAVAILABLE, 3),
    ],
)
async def test_each_failure_is_named_in_our_own_words(fake, model, caplog, reply, cause, attempts):
    fake.respond = lambda asked: reply
    with pytest.raises(ModelError) as raised:
        await ask(model)
    assert (str(raised.value), len(fake.requests)) == (cause.value, attempts)
    assert str(reply.fault) in caplog.text
    assert "sk-echo" not in caplog.text


@pytest.mark.parametrize(
    "reply",
    [
        fails(400, code="context_length_exceeded"),
        fails(400, "This model's maximum context length is 65536 tokens"),
        Reply(raw=[{"type": "error", "error": {"code": "context_length_exceeded"}}]),
    ],
)
async def test_an_overflow_goes_straight_up(fake, connect, reply):
    fake.script(reply)
    with pytest.raises(ContextOverflow):
        await ask(await connect(fallback_models="spare"))
    assert len(fake.requests) == 1


async def test_a_fallback_on_the_other_protocol_takes_over_mid_conversation(fake, connect, api):
    other = {"chat": "responses", "responses": "chat"}[api]
    async with FakeModel().serve() as spare:
        model = await connect(fallback_models="spare", fallback_base_url=spare.url, fallback_model_api=other)
        fake.script(calls("clock"), fails(402))
        reply = await ask(model, HELLO, *answered(await ask(model)))
    assert (reply.model, spare.requests[0].results, spare.rejected) == ("spare", ["clock ran"], [])


async def test_when_all_fail_the_first_models_cause_is_named(fake, connect):
    fake.script(fails(402), fails(404))
    with pytest.raises(ModelError, match=r"out of credit.*No fallback"):
        await ask(await connect(fallback_models="spare"))


async def test_a_connection_closed_before_any_answer_is_retried_without_a_delay(fake, connect):
    async def hang_up(reader, writer):
        attempts.append(await reader.read(1))
        writer.close()

    attempts = []
    async with await asyncio.start_server(hang_up, "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
        model = await connect(openai_base_url=url, delays_s=())
        with pytest.raises(ModelError, match="breaking off"):
            await ask(model)
        assert len(attempts) == 5
    with pytest.raises(ModelError, match="could not reach"):
        await ask(model)


@pytest.mark.parametrize("refusal", [fails(400, "unknown variant `image_url`"), fails(413, "Too large")])
async def test_a_model_that_refuses_images_gets_a_note_instead(fake, model, refusal):
    fake.respond = lambda asked: refusal if asked.images else says(asked.user_texts[0])
    assert "could not be shown" in (await ask(model, PICTURE, images={"F1": b"png"})).text


async def test_reasoning_that_is_refused_is_left_out(fake, model):
    fake.script(says("Hi", thinking="Sealed"), fails(400, code="invalid_encrypted_content"))
    await ask(model, HELLO, await ask(model), HELLO)
    assert ["Sealed" in str(asked.body) for asked in fake.requests] == [False, True, False]
    assert fake.requests[2].assistant_texts == ["Hi"]


async def test_a_model_that_is_down_is_not_waited_for_at_every_step(fake, connect):
    fake.respond = lambda asked: fails(503) if asked.model == "main" else says("Spare.")
    model = await connect(fallback_models=["spare"])
    assert [(await ask(model)).text, (await ask(model)).text] == ["Spare.", "Spare."]
    assert [asked.model for asked in fake.requests] == ["main"] * 3 + ["spare"] * 2
