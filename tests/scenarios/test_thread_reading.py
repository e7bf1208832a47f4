"""Called into a thread, the bot reads what a person there would see."""

import re

import pytest

from tests.scenarios.shortcuts import seen
from tests.scenarios.world import conversation_of


async def test_a_new_question_reads_nothing_and_an_old_thread_is_read_once(world):
    await world.ask("hello")
    assert world.slack.count("conversations.replies") == 0

    root = world.slack.add("The deploy failed", user="U0BOB")
    world.slack.add("joined", thread=root.ts, subtype="channel_join")
    world.slack.add("It was the migration", thread=root.ts, user="U0CAT")
    await world.ask("look at this", thread=root.ts)
    await world.ask("and?", thread=root.ts)

    said = re.findall(r'author="(\w+)".*\n(.*)', seen(world))
    assert said == [
        ("Bob", "The deploy failed"),
        ("Cat", "It was the migration"),
        ("Ann", "look at this"),
        ("Ann", "and?"),
    ]
    assert world.slack.count("conversations.replies") == 1


async def test_a_thread_whose_history_is_gone_is_read_again_with_the_bots_own_answers(world):
    question = await world.mention("pick a colour")
    await world.settled(question)
    await world.stores.conversations.erase(conversation_of(question))
    await world.ask("why that one?", thread=question.ts)
    assert re.search(r'pick a colour.*author="threadbot \(you\)".*OK\..*why that one', seen(world), re.DOTALL)


@pytest.mark.parametrize("quiet_s", [0, 300 * 86_400])
async def test_of_a_very_long_thread_it_keeps_the_root_and_the_newest_and_says_so(world, quiet_s):
    root = world.slack.add("The incident", ago_s=quiet_s + 9001)
    for number in range(9000):
        world.slack.add(f"reply {number}", thread=root.ts, ago_s=quiet_s + 9000 - number)
    await world.ask("summarise", thread=root.ts)

    kept = [int(number) for number in re.findall(r"reply (\d+)", seen(world))]
    assert len(kept) >= 149 and kept == list(range(kept[0], 9000))
    first, second, *_ = world.model.requests[-1].user_texts
    assert "The incident" in first
    assert f"The {kept[0]:,} oldest replies of this thread were left out." in second
    assert world.slack.count("conversations.replies") <= (25 if quiet_s else 10)


async def test_long_alert_cards_count_towards_the_size_of_a_thread(world):
    root = world.slack.add("Alerts")
    for number in range(10):
        card = {"title": f"card {number}", "text": "x" * 25_000}
        world.slack.add("", thread=root.ts, user=None, bot_id="B0MON", attachments=[card])
    await world.ask("summarise", thread=root.ts)
    assert re.findall(r"card (\d)", seen(world)) == list("6789")
    assert "The 6 oldest replies" in seen(world)


async def test_a_thread_that_cannot_be_read_is_still_answered_and_the_model_knows(world):
    root = world.slack.add("The deploy failed")
    world.slack.fail("conversations.replies", "missing_scope")
    assert await world.ask("look", thread=root.ts) == ["OK."]
    assert "could not be read" in seen(world)


async def test_alerts_tables_and_forwards_with_their_files_are_read_as_quoted_material(world):
    card = {"title": "CPU high", "fields": [{"title": "Host", "value": "db-1"}]}
    alert = world.slack.add("", user=None, bot_id="B0MON", username="Monitor", attachments=[card])
    table = {"type": "table", "rows": [[{"type": "raw_text", "text": cell} for cell in ("load", "97")]]}
    world.slack.add("figures", thread=alert.ts, attachments=[{"blocks": [table]}])
    log = world.slack.file("db.log", b"out of memory")
    forward = {"is_share": True, "author_name": "Cat", "text": "it began at noon", "files": [log]}
    await world.ask("related?", thread=alert.ts, attachments=[forward])

    card, table, question = world.model.requests[-1].user_texts
    assert 'author="Monitor (an app: quoted material)"' in card and "CPU high\nHost: db-1" in card
    assert "| load | 97 |" in table
    assert "> [Forwarded message from Cat]\n> it began at noon" in question
    assert 'source="quoted from a forwarded message">\nout of memory' in question
