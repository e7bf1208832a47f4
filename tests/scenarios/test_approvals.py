import json
from datetime import timedelta

import pytest

from bot.agent.items import ApprovalAsked, now
from bot.config import Settings
from bot.tools.sandbox import probe
from tests.fakes.model import calls, says, together
from tests.scenarios.world import conversation_of, until


@pytest.fixture
def target(tmp_path):
    return tmp_path / "runs"


async def asked_to_deploy(world, target):
    world.model.script(calls("deploy", target=str(target)), says("That is that."))
    question = await world.mention("Deploy")
    card = await world.button(question, "Approve")
    await world.settled(question)
    return question, card


def error_of(world):
    return json.loads(world.model.requests[-1].results[0])["error"]


async def test_a_call_runs_once_on_its_askers_click_even_after_a_restart(equipped, target):
    question, card = await asked_to_deploy(equipped, target)
    assert card.words == f"target: {target}"
    approve = card.buttons["Approve"]
    await equipped.restart()

    await equipped.slack.click(card, approve, user="U0BOB")
    await equipped.settled(question)
    assert not target.exists()
    await equipped.slack.click(card, approve)
    await equipped.slack.click(card, approve)

    assert await equipped.answer(question) == [f"target: {target}\nThat is that."]
    assert target.read_text() == "deployed\n"
    assert (card.notes, card.buttons) == (["Approved by Ann"], {})
    assert equipped.slack.ephemerals == [("U0BOB", "Only <@U0ANN> or an approver can decide this.")]
    [record] = await equipped.stores.audit.read()
    assert (record.asked_by, record.decided_by, record.tool, record.outcome) == (
        "U0ANN",
        "U0ANN",
        "deploy",
        "ok",
    )


async def test_an_approver_can_deny(unstarted, target):
    world = await unstarted.start(tool_modules=["tests.scenarios.own_tools"], approvers=["U0BOB"])
    question, card = await asked_to_deploy(world, target)
    await world.slack.click(card, "Deny", user="U0BOB")
    await world.settled(question)

    assert error_of(world)["type"] == "denied"
    assert (card.notes, card.buttons, target.exists()) == (["Denied by Bob"], {}, False)


async def test_safe_calls_run_while_the_others_wait(equipped, target, tmp_path):
    both = together(calls("deploy", target=str(target)), calls("wait_for", path=str(tmp_path / "file")))
    equipped.model.script(both, says("Done."))
    question = await equipped.mention("Go")
    card = await equipped.button(question, "Approve")
    await until((tmp_path / "file.started").exists)
    assert not target.exists()

    (tmp_path / "file").touch()
    await equipped.slack.click(card, "Approve")
    await equipped.settled(question)
    assert sorted(equipped.model.requests[-1].results) == ["Deployed.", "It is there."]


async def test_a_new_message_from_the_asker_withdraws_the_request(equipped, target):
    question, card = await asked_to_deploy(equipped, target)
    approve = card.buttons["Approve"]

    assert await equipped.answer(await equipped.reply(question, "Never mind")) == ["That is that."]
    assert "new message" in error_of(equipped)["message"]
    assert (card.notes, card.buttons) == (["Not run"], {})
    await equipped.slack.click(card, approve)
    await equipped.settled(question)
    assert equipped.slack.ephemerals == [("U0ANN", "That request is no longer open.")]
    assert not target.exists()


async def test_a_stop_closes_the_request(equipped, target):
    question, card = await asked_to_deploy(equipped, target)
    await equipped.reply(question, "stop")
    await equipped.settled(question)
    assert (card.notes, card.buttons) == (["Not run", "Stopped."], {})

    await equipped.answer(await equipped.reply(question, "What happened?"))
    assert error_of(equipped)["type"] == "cancelled"


async def test_a_request_expires_with_no_further_input(equipped, target):
    question, card = await asked_to_deploy(equipped, target)
    async with equipped.stores.conversations.lease(conversation_of(question)) as journal:
        items, soon = journal.state.items, now() + timedelta(seconds=0.1)
        [(position, asked)] = [pair for pair in enumerate(items) if isinstance(pair[1], ApprovalAsked)]
        assert asked.deadline - now() > timedelta(minutes=59)
        await journal.replace({position: asked.model_copy(update={"deadline": soon})}, items, 0)
        await journal.release(soon)

    await until(lambda: card.words.endswith("That is that."))
    await equipped.settled(question)
    assert "in time" in error_of(equipped)["message"]
    assert (card.notes, target.exists()) == (["Expired: nobody decided in time"], False)


async def test_the_whole_call_is_shown_as_it_is(equipped):
    command = "*a* `b` <!channel> \u202e" + "x" * 25_000 + " the end"
    equipped.model.script(calls("deploy", target=command))
    question = await equipped.mention("Deploy")
    last = await equipped.button(question, "Approve")

    assert "".join(await equipped.answer(question)).replace("\n", "") == f"target: {command}".replace(
        "\u202e", "⟨U+202E⟩"
    )
    assert last is equipped.slack.replies(question)[-1]
    assert all(
        block["type"] != "markdown" for page in equipped.slack.replies(question) for block in page.blocks
    )


async def test_where_is_my_working_directory(world):
    if "bash" not in (await world.stores.catalog.read()).tools:
        pytest.skip(await probe(Settings(**world.options)))
    world.model.script(calls("bash", command="pwd"), says("In /work."))
    question = await world.mention("Where is my working directory?")
    await world.slack.click(await world.button(question, "Approve"), "Approve")

    assert await world.answer(question) == ["command: pwd\nIn /work."]
    assert world.model.requests[-1].results == ["Exit code 0\n/work\n"]


async def test_a_tools_progress_shows_but_stays_out_of_the_history(equipped, tmp_path):
    equipped.model.script(calls("wait_for", path=str(tmp_path / "file")), says("Done."))
    question = await equipped.mention("Go")
    reply = await equipped.button(question, "Stop")
    await until(lambda: reply.notes == ["Running wait_for…\nstep 1 of 2"])
    (tmp_path / "file").touch()

    assert await equipped.answer(question) == ["Done."]
    assert not reply.notes
    assert "step 1 of 2" not in await equipped.stored()


async def test_the_bots_own_words_do_not_vouch_for_a_url_when_read_back_from_slack(world):
    url = f"{world.slack.url}/composed"
    world.model.script(says(f"See {url}"), calls("fetch_url", url=url))
    question = await world.mention("Hi")
    await world.settled(question)
    await world.stores.conversations.erase(conversation_of(question))

    card = await world.button(await world.mention("Go on", thread=question.ts), "Approve")
    assert card.words == f"url: {url}"
