import pytest

from bot.agent.items import ModelReply, ToolCall
from tests.fakes.model import Reply, chunk
from tests.models.asking import HELLO, answered, ask, called, events, thinking

SIGNATURE = {"google": {"thought_signature": "sig"}}


@pytest.fixture
def api():
    return "chat"


def piece(name=None, arguments=None, **fields):
    return chunk(tool_calls=[{"function": {"name": name, "arguments": arguments}, **fields}])


def stream(*chunks, reason="stop"):
    return Reply(raw=[*chunks, chunk(reason)])


A, B = '{"x": 1}', '{"x": 2}'
ASSEMBLIES = {
    "interleaved": [piece("a", index=0, id="1"), piece("b", B, index=1, id="2"), piece(None, A, index=0)],
    "no index": [piece("a", A[:3], id="1"), piece(None, A[3:]), piece("b", B, id="2")],
    "index always 0": [
        piece("a", A, index=0, id="1"),
        piece("b", index=0, id="2"),
        piece("", B, index=0, id=""),
    ],
    "no ids": [piece("a", A, index=0), piece("b", B, index=1)],
    "neither": [piece("a", A), piece("b", B)],
    "one id for all": [piece("a", A, index=0, id="1"), piece("b", B, index=1, id="1")],
    "name repeated": [piece("a", A[:3], id="1"), piece("a", A[3:], id="1"), piece("b", B, id="2")],
    "objects": [piece("a", {"x": 1}, id="1"), piece("b", {"x": 2}, id="2")],
}


@pytest.mark.parametrize("quirk", ASSEMBLIES)
async def test_calls_are_assembled_despite_a_servers_quirk(fake, model, quirk):
    fake.script(stream(*ASSEMBLIES[quirk]))
    reply = await ask(model)
    assert called(reply) == [("a", A), ("b", B)]
    await ask(model, HELLO, *answered(reply))


async def test_null_choices_null_deltas_and_early_finish_reasons_are_read_past(fake, model):
    odd = [{"choices": None}, {"choices": [{"delta": None}]}]
    fake.script(stream(*odd, chunk("stop", content="I "), chunk("stop", refusal="can't.")))
    assert (await ask(model)).text == "I can't."


async def test_a_stream_that_finishes_with_an_error_is_retried(fake, model):
    fake.script(stream(chunk(content="Hal"), reason="error"))
    assert (await ask(model)).text == "OK."


async def test_a_call_cut_before_its_arguments_cannot_run_as_one_without_any(fake, model):
    fake.script(stream(piece("a", "", id="1"), reason="length"))
    assert called(await ask(model)) == [("a", "{")]


async def test_openrouters_reasoning_is_shown_once_and_sent_back_merged(fake, model):
    def thought(text, **more):
        return chunk(
            reasoning=text, reasoning_details=[{"type": "reasoning.text", "index": 0, "text": text, **more}]
        )

    fake.script(stream(thought("Let "), thought("me"), thought("", signature="s"), chunk(content="Hi")))
    seen = await events(model)
    await ask(model, HELLO, seen[-1], HELLO)
    assert thinking(seen) == "Let me"
    assert fake.requests[1].entries[2] == {
        "role": "assistant",
        "content": "Hi",
        "reasoning": "Let me",
        "reasoning_details": [{"type": "reasoning.text", "index": 0, "text": "Let me", "signature": "s"}],
    }


async def test_geminis_signature_goes_back_on_the_same_call(fake, connect):
    model = await connect("gemini-3")
    fake.script(stream(piece("a", A, id="1"), piece(extra_content=SIGNATURE), piece("b", B, id="2")))
    await ask(model, HELLO, *answered(await ask(model)))
    assert [call.get("extra_content") for call in fake.requests[1].entries[2]["tool_calls"]] == [
        SIGNATURE,
        None,
    ]
    assert fake.requests[1].body.keys() == {"model", "messages", "stream", "stream_options"}


@pytest.mark.parametrize(
    ("name", "stand_in"),
    [("gemini-3", "skip_thought_signature_validator"), ("deepseek-flash", "'reasoning_content': ''")],
)
async def test_another_models_call_gets_the_stand_in_that_a_server_insists_on(fake, connect, name, stand_in):
    history = HELLO, *answered(ModelReply(calls=[ToolCall(name="a", arguments=A)]))
    await ask(await connect(name), *history)
    await ask(await connect("plain"), *history)
    assert [stand_in in str(asked.body) for asked in fake.requests] == [True, False]
