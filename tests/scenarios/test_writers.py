"""One contract for both ways of showing a reply: editing, and Slack's native streams."""

import asyncio
import json
import re

import pytest

from tests.fakes.model import Reply, calls, fails, says, together
from tests.fakes.slack import LOST, RATE_LIMITED
from tests.fakes.slack_limits import texts
from tests.scenarios.replies import HALF, OWN_TOOLS, WHOLE, ending, half_answered, showing, use_up
from tests.scenarios.world import until

OPENING = {"edit": "chat.postMessage", "native": "chat.startStream"}
CLOSING = {"edit": "chat.update", "native": "chat.stopStream"}


@pytest.fixture(params=["edit", "native"])
def writer(request):
    return request.param


@pytest.fixture
async def world(unstarted, writer):
    return await unstarted.start(slack_streaming=writer, tool_modules=OWN_TOOLS)


def progress(reply):
    return " ".join(
        [*reply.notes, *(c["title"] for c in reply.cards.values() if c["status"] == "in_progress")]
    )


async def test_a_reply_grows_and_ends_whole_in_one_message(world, writer):
    text = " ".join(f"word{n}" for n in range(20))
    question, reply, hold = await half_answered(world, text, tokens_per_s=40)
    await until(lambda: reply.words.endswith("word9") and question.reactions)
    hold.set()

    assert await ending(world, question) == [text]
    assert all(text.startswith(words) for _, words in reply.versions)
    assert (reply.streamed is not None) == (writer == "native")
    assert not world.slack.refusals


async def test_a_slow_tool_shows_as_progress_which_folds_away(world, tmp_path):
    hold = asyncio.Event()
    waits = calls("wait_for", path=str(tmp_path / "file")).calls
    world.model.script(Reply("Looking now.", waits, hold=hold), says("Found."))
    question = await world.mention("Look")
    reply = await showing(world, question, lambda reply: reply.words)
    hold.set()
    await until(lambda: "step 1 of 2" in progress(reply))
    (tmp_path / "file").touch()

    assert await ending(world, question) == ["Looking now.\n\nFound."]
    assert not progress(reply)


@pytest.mark.parametrize("writer", ["edit"])
async def test_a_tool_that_has_finished_is_not_shown_as_running(world, tmp_path):
    world.model.script(calls("wait_for", path=str(tmp_path / "file")), says("Late.", first_token_s=60))
    question = await world.mention("Look")
    reply = await showing(world, question, lambda reply: "Running wait_for" in progress(reply))
    (tmp_path / "file").touch()

    await until(lambda: reply.notes == ["Working…"])
    await world.slack.click(reply, "Stop")
    assert await ending(world, question) == [""]


async def test_reasoning_shows_as_progress_but_never_in_the_answer(world):
    hold = asyncio.Event()
    world.model.script(says(["", "Forty-two."], thinking="**Pondering <!here>**\n\nA hunch.", hold=hold))
    question = await world.mention("Think")
    reply = await showing(world, question, lambda reply: "Pondering" in progress(reply))
    assert "<!here>" not in progress(reply)
    hold.set()

    assert await ending(world, question) == ["Forty-two."]
    assert not re.search("Pondering|hunch", json.dumps([reply.data, reply.cards]))


@pytest.mark.parametrize("word", ["plain", "語語語", "🙂"])
async def test_a_long_answer_goes_on_in_further_messages_with_its_fence_reopened(world, word):
    lines = [f"    line_{n} = '{word * 4}'" for n in range(600)]
    tokens = [f"{line}\n" for line in ("Here:", "```python", *lines, "```", "Done.")]
    question, _, hold = await half_answered(world, tokens)
    hold.set()

    pages = await ending(world, question)
    assert len(pages) > 1
    assert all(page.count("```") == 2 and "```python\n" in page for page in pages)
    assert [line for page in pages for line in page.splitlines() if "line_" in line] == lines
    assert not world.slack.refusals


async def test_model_text_pings_nobody_and_nothing_unfurls(world):
    tokens = [
        "See https://example.com <",
        "!",
        "chan",
        "nel> @here <!subteam^S1> &lt;!everyone&gt;",
        " ",
        "<@U0BOB>",
    ]
    question, _, hold = await half_answered(world, tokens)
    hold.set()

    [words] = await ending(world, question)
    assert words.replace("\u200b", "") == "".join(tokens)
    for method, arguments in world.slack.calls:
        assert not re.search(
            r"(<|&lt;)(@|!(channel|subteam|everyone))|@here", " ".join([words, *texts(arguments)])
        )
        if method == "chat.postMessage":
            assert arguments["unfurl_links"] is arguments["unfurl_media"] is False


async def test_code_is_never_altered_even_if_it_holds_a_mention(world):
    question, _, hold = await half_answered(world, ["Like this:\n", "```\nsay('<!here>')\n```"])
    hold.set()

    assert await ending(world, question) == ["Like this:\n\nsay('<!here>')"]


async def test_the_half_answer_of_a_broken_stream_is_replaced(world):
    question, _, hold = await half_answered(world, ["stale " * 3000, "lost"], fault="drop")
    await until(lambda: len(world.slack.replies(question)) == 2)
    world.model.script(says("Fresh."))
    hold.set()

    assert await ending(world, question) == ["Fresh."]


async def test_a_429_holds_back_every_process_until_its_retry_after(world, writer):
    await world.start_server()
    asked = [await half_answered(world) for _ in range(4)]
    await until(lambda: all(reply.words == HALF for _, reply, _ in asked))
    world.slack.fail(CLOSING[writer], RATE_LIMITED)
    asked[0][2].set()
    await until(lambda: world.stores.redis.keys("*:paused"))
    for _, _, hold in asked:
        hold.set()

    assert [await ending(world, question) for question, _, _ in asked] == [[WHOLE]] * 4
    assert world.slack.refusals == {RATE_LIMITED: 1}  # The fake refuses whatever comes too early.


async def test_a_post_whose_response_is_lost_is_looked_for_and_not_repeated(world, writer):
    earlier = await world.mention("Hello")
    await world.settled(earlier)
    hold = asyncio.Event()
    world.model.script(says(WHOLE, hold=hold))
    world.slack.fail(OPENING[writer], LOST)
    question = await world.reply(earlier, "Count")
    await showing(world, question, lambda reply: reply.words)
    hold.set()

    assert await ending(world, question) == [WHOLE]
    assert await world.answer(earlier) == ["OK.", WHOLE]
    assert world.slack.count("conversations.replies") == 1


@pytest.mark.parametrize(("writer", "error"), [("edit", "internal_error"), ("native", "token_expired")])
async def test_a_post_that_failed_for_now_is_made_again(world, error):
    world.slack.fail("chat.postMessage", error)

    assert await ending(world, await world.mention("Hello")) == ["OK."]


async def test_a_last_write_whose_response_is_lost_doubles_nothing(world, writer):
    question, _, hold = await half_answered(world)
    world.slack.fail(CLOSING[writer], LOST)
    hold.set()

    assert await ending(world, question) == [WHOLE]


async def test_a_deleted_reply_is_posted_again_once_and_whole(world):
    question, reply, hold = await half_answered(world, "word " * 20, tokens_per_s=30)
    await world.slack.delete(reply)
    hold.set()

    assert await ending(world, question) == [("word " * 20)]
    assert len(world.slack.replies(question)[0].versions) == 1


async def test_a_reply_that_cannot_be_edited_is_replaced_by_a_whole_one(world):
    question, reply, hold = await half_answered(world)
    reply.streaming = False
    world.slack.fault = lambda method, _: "some_new_error" if method == "chat.update" else None
    hold.set()

    assert await ending(world, question) == [WHOLE]


async def test_an_approval_is_still_asked_for_after_the_reply_was_deleted(world, tmp_path):
    deploy = calls("deploy", target=str(tmp_path / "target")).calls
    question, reply, hold = await half_answered(world, calls=deploy)
    await world.slack.delete(reply)
    hold.set()
    await world.slack.click(await world.button(question, "Approve"), "Approve")

    [words] = await ending(world, question)
    assert words.startswith(WHOLE) and words.endswith("OK.")


async def test_refused_blocks_give_way_to_plain_text_but_an_approval_keeps_its_buttons(world, tmp_path):
    def refuse_markdown(method, arguments):
        return "invalid_blocks" if '"type": "markdown' in json.dumps(arguments) else None

    world.slack.fault = refuse_markdown
    deploy = calls("deploy", target=str(tmp_path / "target")).calls
    question, _, hold = await half_answered(world, "a < b & c", calls=deploy)
    hold.set()
    await world.slack.click(await world.button(question, "Approve"), "Approve")

    assert await ending(world, question) == ["a &lt; b &amp; c", f"target: {tmp_path / 'target'}", "OK."]


async def test_the_asker_is_told_once_if_the_channel_is_archived(world):
    question, _, hold = await half_answered(world)
    world.slack.channels[question.channel]["is_archived"] = True
    hold.set()
    await world.settled(question)

    told = [message.words for message in world.slack.top_level("D0ANN")]
    assert told == ["I could not post my answer in <#C0GEN>: is archived."]


async def test_with_no_edit_to_spare_the_answer_is_posted_whole(world):
    await use_up(world, "chat.update")
    world.model.script(says(WHOLE, tokens_per_s=10))
    question = await world.mention("Count")

    assert await ending(world, question) == [WHOLE]
    assert len(world.slack.replies(question)[0].versions) == 1


async def test_a_stop_keeps_the_partial_text_and_says_so(world):
    question, reply, _ = await half_answered(world)
    await world.reply(question, "stop")

    assert await ending(world, question) == [HALF]
    assert reply.notes == ["Stopped."]


async def test_a_failure_is_said_in_the_thread(world):
    world.model.script(fails(401))
    question = await world.mention("Hello")

    assert await ending(world, question) == [""]
    assert "key" in world.slack.replies(question)[0].notes[0]


async def test_the_reply_to_a_deleted_question_is_deleted(world):
    question, _, _ = await half_answered(world)
    await world.slack.delete(question)
    question.reactions.clear()

    assert await ending(world, question) == []


async def test_dozens_of_tool_calls_and_their_notices_leave_the_answer_whole(world):
    facts = [f"{n} {'<&>' * 40}" for n in range(30)]
    answer = "\n\n".join(f"## Part {n}\n\nText." for n in range(18))
    first = together(*(calls("remember", fact=fact) for fact in facts)).calls
    question, _, hold = await half_answered(world, "On it.", calls=first)
    world.model.script(together(*[calls("get_current_time", timezone="UTC")] * 30), says(answer))
    hold.set()

    assert "".join(await ending(world, question)) == f"On it.\n\n{answer}"
    assert sum(len(reply.notes) for reply in world.slack.replies(question)) == len(facts)
    assert not world.slack.refusals


async def test_a_restart_finishes_the_answer_in_the_same_message(world, tmp_path):
    waits = calls("deploy", target=str(tmp_path / "target")).calls
    question, reply, hold = await half_answered(world, calls=waits)
    hold.set()
    await world.button(question, "Approve")
    await world.settled(question)
    await world.restart()
    await world.slack.click(reply, "Deny")

    [words] = await ending(world, question)
    assert words == reply.words == f"{WHOLE}\ntarget: {tmp_path / 'target'}\nOK."
