"""Edits, deletions, and the commands that export and erase."""

import asyncio
import json

import pytest

from tests.fakes.model import calls, says
from tests.scenarios.shortcuts import MENTION, from_now, seen, threadbot, use
from tests.scenarios.world import conversation_of, until


async def test_an_edit_is_corrected_in_what_the_model_sees_and_the_newest_wins(world):
    question = await world.mention("the budget is 111 euros")
    await world.settled(question)
    await world.slack.edit(question, f"{MENTION} the budget is 333 euros")
    await world.slack.edit(question, f"{MENTION} the budget is 222 euros", edited={"ts": question.ts})
    assert await world.answer(question) == ["OK."]

    await world.settled(await world.reply(question, "how much?"))
    assert "333 euros" in seen(world)
    assert "111 euros" not in (stored := await world.stored()) and "222 euros" not in stored


async def test_an_alert_that_changes_its_card_is_corrected(world):
    alert = world.slack.add("", user=None, bot_id="B0MON", attachments=[{"title": "FIRING"}])
    await world.ask("look", thread=alert.ts)
    await world.slack.edit(alert, "", attachments=[{"title": "RESOLVED"}], edited=None)
    await world.settled(alert)
    await world.ask("and now?", thread=alert.ts)
    assert "RESOLVED" in seen(world) and "FIRING" not in seen(world)


async def test_an_edit_that_adds_the_mention_starts_one_answer_with_the_whole_thread(world):
    root = await world.slack.say("why is it slow?")
    await world.settled(await world.reply(root, "no idea", user="U0BOB"))
    await world.slack.edit(root, f"{MENTION} why is it slow?")
    await world.slack.announce(root)
    assert await world.answer(root) == ["OK."]
    bob, question = world.model.requests[-1].user_texts
    assert "no idea" in bob and "not addressed" in bob and "why is it slow?" in question

    aside = await world.reply(root, "<@U0BOB> is it the disk?")
    await world.settled(root)
    await world.slack.edit(aside, f"{MENTION} is it the disk?")
    assert await world.answer(aside) == ["OK."]
    assert seen(world).count("is it the disk?") == 1


async def test_an_edit_that_overtakes_its_post_is_the_version_that_is_answered(world):
    thread = None
    for prefix in (MENTION, ""):
        post = world.slack.add(f"{prefix} holidays in Frnace", thread=thread)
        original, thread = world.slack.event_of(post), post.thread
        await world.slack.edit(post, f"{prefix} holidays in France")
        await world.settled(post)
        await world.slack.send_event(original)
        assert await world.answer(post) == ["OK."]
        assert "Frnace" not in seen(world)


async def test_a_deletion_that_overtakes_its_post_leaves_it_unanswered(world):
    joined = await world.mention("hello")
    await world.settled(joined)
    for thread in (None, joined.ts):
        post = world.slack.add(f"{MENTION} my password is hunter2", thread=thread)
        await world.slack.delete(post)
        await world.settled(post)
        await world.slack.announce(post)
        assert await world.answer(post) == []
    assert "hunter2" not in await world.stored()


async def test_a_deleted_message_leaves_nothing_of_its_text_or_files(world):
    root = world.slack.add("secret root", files=[world.slack.file("secret.txt", b"secret in a file")])
    shared = world.slack.add("kept", thread=root.ts, files=[world.slack.file("b.txt", b"secret, unshared")])
    file_id = f"{root.data['files'][0]['id']}-{root.ts}"
    world.model.script(calls("read_file", id=file_id))
    question = await world.mention("secret question", thread=root.ts)
    await world.settled(question)
    assert "secret in a file" in world.model.requests[-1].results[0]

    await world.slack.delete(question)
    await world.slack.edit(root, "This message was deleted.", subtype="tombstone", user="USLACKBOT", files=[])
    await world.slack.edit(shared, "kept", files=[{"id": shared.data["files"][0]["id"], "mode": "tombstone"}])
    await world.settled(root)
    assert "secret" not in await world.stored()
    assert await world.answer(await world.reply(root, "go on")) == ["OK."]
    assert "kept" in seen(world)


async def test_a_summary_made_from_a_deleted_message_goes_with_it(unstarted):
    world = await unstarted.start(compact_at_tokens=500)

    def respond(asked):
        summarising = asked.instructions.startswith("Summarise")
        return says("They said hunter2." if summarising and "hunter2" in asked.user_texts[0] else "OK.")

    world.model.respond = respond
    question = await world.mention("hunter2 " + "padding " * 300)
    await world.settled(question)
    await world.settled(await world.reply(question, "more"))
    assert "They said hunter2." in seen(world)

    await world.slack.delete(question)
    await world.settled(question)
    assert "hunter2" not in await world.stored()


async def test_deleting_the_question_cancels_its_turn(world):
    world.model.script(says("one two three four", hold=asyncio.Event()))
    question = await world.mention("count")
    await until(lambda: world.slack.replies(question))
    await world.slack.delete(question)
    assert await world.answer(question) == []
    await until(lambda: world.model.hang_ups)


@pytest.mark.processes
async def test_a_conversation_can_be_exported_and_erased_by_its_link(world):
    question = await world.mention("about otters", files=[world.slack.file("a.txt", b"otters hold hands")])
    other = await world.mention("about badgers")
    await world.settled(question), await world.settled(other)

    (_, listed), (_, exported), (status, refusal) = await asyncio.gather(
        threadbot(world, "export"),
        threadbot(world, "export", question.permalink),
        threadbot(world, "erase", "x"),
    )
    assert set(listed.split()) == {str(conversation_of(question)), str(conversation_of(other))}
    assert [item["text"] for item in json.loads(exported) if "text" in item] == ["about otters", "OK."]
    assert status == 1 and refusal.startswith("No such conversation")

    assert (await threadbot(world, "erase", question.permalink))[0] == 0
    assert "otters" not in (stored := await world.stored()) and "badgers" in stored


@pytest.mark.processes
async def test_erasing_a_person_takes_their_words_memories_and_schedules_and_nobody_elses(world):
    question = await world.mention("about badgers", user="U0BOB")
    await world.settled(question)
    await world.settled(await world.reply(question, "otters", files=[world.slack.file("a.txt", b"otters")]))
    world.model.script(says("Your otters are well."))
    withdrawn = await world.slack.say("how are they?", channel="D0ANN")
    await world.settled(withdrawn)
    await world.slack.delete(withdrawn)
    await use(world, "remember", within="D0ANN", fact="Ann keeps otters")
    await use(world, "schedule", within="D0ANN", prompt="feed the otters", at=from_now(days=1))

    status, said = await threadbot(world, "erase", "--person", "U0ANN")
    assert (status, said) == (
        0,
        "Erased what was kept of U0ANN (conversations: 4, memories: 1, schedules: 1).\n",
    )
    assert "otters" not in (stored := await world.stored()) and "badgers" in stored
    assert {row.person for row in await world.stores.ledger.rows(2)} == {"U0BOB"}
    assert await world.answer(await world.reply(question, "go on", user="U0BOB")) == ["OK."]
