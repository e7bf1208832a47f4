import pytest

from bot.agent.model import ModelError
from tests.fakes.model import Reply, fails
from tests.models.asking import HELLO, ask, events, thinking


@pytest.fixture
def api():
    return "responses"


def message(text, **fields):
    part = {"type": "output_text", "text": text, "annotations": fields.pop("annotations", [])}
    return {"type": "message", "role": "assistant", "id": "msg_1", "content": [part], **fields}


def output(*items, incomplete=None):
    stream = [{"type": "response.something_new"}]
    for item in items:
        stream.append({"type": "response.output_item.added", "item": item})
        for part in item["content"] if item["type"] == "message" else []:
            stream.append(
                {"type": f"response.{part['type']}.delta", "delta": part.get("text") or part["refusal"]}
            )
        stream.append({"type": "response.output_item.done", "item": item})
    ending = "response.incomplete" if incomplete else "response.completed"
    return Reply(raw=[*stream, {"type": ending, "response": {"incomplete_details": {"reason": incomplete}}}])


async def test_every_item_is_replayed_and_commentary_is_not_the_answer(fake, model):
    items = [
        {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "x"},
        message("Looking.", phase="commentary"),
        {"type": "of_the_future", "id": "new_1"},
        message("Found.", phase="final_answer"),
    ]
    fake.script(output(*items))
    seen = await events(model)
    assert (thinking(seen), seen[-1].text) == ("Looking.", "Found.")
    await ask(model, HELLO, seen[-1], HELLO)
    assert fake.requests[1].entries[1:-1] == items
    assert fake.requests[1].body["store"] is False
    assert fake.requests[0].body["prompt_cache_key"] == fake.requests[1].body["prompt_cache_key"]


@pytest.mark.parametrize(
    ("items", "ids"),
    [
        ([{"type": "reasoning", "id": "rs_1", "summary": []}, message("Hi")], [None]),
        ([message("Hi"), {"type": "reasoning", "id": "rs_1", "encrypted_content": "x"}], ["msg_1"]),
    ],
)
async def test_unsealed_or_trailing_reasoning_is_not_replayed(fake, model, items, ids):
    fake.script(output(*items))
    await ask(model, HELLO, await ask(model), HELLO)
    assert [item.get("id") for item in fake.requests[1].entries[1:-1]] == ids


async def test_a_refusal_is_the_answer(fake, model):
    fake.script(output(message("", content=[{"type": "refusal", "refusal": "I can't."}])))
    assert (await ask(model)).text == "I can't."


async def test_an_incomplete_response_is_truncated_or_if_empty_and_filtered_says_so(fake, model):
    fake.script(output(message("Once"), incomplete="max_output_tokens"), output(incomplete="content_filter"))
    assert (await ask(model)).truncated
    with pytest.raises(ModelError, match="content filter"):
        await ask(model)


@pytest.mark.parametrize(
    "event",
    [
        {"type": "error", "code": "insufficient_quota"},
        {"type": "response.failed", "response": {"error": {"code": "insufficient_quota"}}},
    ],
)
async def test_an_error_in_the_stream_is_classified_like_any_other(fake, model, event):
    fake.script(Reply(raw=[event]))
    with pytest.raises(ModelError, match="out of credit"):
        await ask(model)


async def test_summaries_are_no_longer_asked_for_once_refused(fake, connect):
    model = await connect(reasoning_effort="low")
    fake.script(fails(400, param="reasoning.summary", code="unsupported_value"))
    await ask(model)
    await ask(model)
    plain = {"effort": "low"}
    assert [asked.body["reasoning"] for asked in fake.requests] == [plain | {"summary": "auto"}, plain, plain]


async def test_citations_that_the_text_does_not_link_are_listed_under_it(fake, connect):
    pages = {"https://a.example/": "A", "https://b.example/x_(y)": "B](evil)"}
    notes = [{"type": "url_citation", "url": url, "title": title} for url, title in pages.items()]
    fake.script(output(message("See [A](https://a.example/).", annotations=notes)))
    reply = await ask(await connect(web_search=True))
    assert reply.text == "See [A](https://a.example/).\n\nSources: [B\\](evil)](https://b.example/x_%28y%29)"
    assert reply.citations == tuple(pages)
    assert fake.requests[0].body["tools"][0]["type"] == "web_search"
