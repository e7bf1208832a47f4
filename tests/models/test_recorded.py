"""Replays of what llama.cpp b9222 sent while serving SmolLM2-1.7B-Instruct."""

import json
from pathlib import Path

import pytest

from bot.agent.model import ContextOverflow
from tests.fakes.model import Reply
from tests.models.asking import HELLO, PICTURE, answered, ask, called


def recorded(name, status=None):
    folder = Path(__file__).parent / "recorded"
    if status:
        return Reply(fault=status, **json.loads((folder / f"{name}.http{status}.json").read_text()))
    return Reply(raw=(folder / f"{name}.sse").read_bytes())


async def test_two_calls_and_then_the_answer(fake, model, api):
    fake.script(recorded(f"{api}-toolcalls"), recorded(f"{api}-final"))
    reply = await ask(model)
    zones = ["Europe/Lisbon", "Asia/Tokyo"]
    assert called(reply) == [("get_current_time", json.dumps({"timezone": zone})) for zone in zones]
    assert (reply.usage.input_tokens, reply.usage.output_tokens) == (219, 60)
    assert "16:45" in (await ask(model, HELLO, *answered(reply))).text


async def test_a_call_cut_at_the_token_cap_leaves_a_history_that_is_accepted(fake, model, api):
    fake.script(recorded(f"{api}-toolcall-cut"))
    reply = await ask(model)
    with pytest.raises(json.JSONDecodeError):
        json.loads(reply.calls[0].arguments)
    assert (await ask(model, HELLO, *answered(reply))).text == "OK."


async def test_only_chat_completions_admits_to_a_cut_answer(fake, model, api):
    fake.script(recorded(f"{api}-length"))
    reply = await ask(model)
    assert reply.text.startswith("Once upon a time")
    assert reply.truncated == (api == "chat")


async def test_an_overflow_is_recognised(fake, model, api):
    fake.script(recorded(f"{api}-overflow", 400))
    with pytest.raises(ContextOverflow):
        await ask(model)


async def test_an_image_for_a_text_model_becomes_a_note(fake, model):
    fake.script(recorded("chat-image", 500))
    await ask(model, PICTURE, images={"F1": b"png"})
    assert [len(asked.images) for asked in fake.requests] == [1, 0]
