"""Who is answered and who is not, and how the model sees what they wrote."""

import random
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from tests.scenarios.shortcuts import MENTION, seen
from tests.scenarios.world import until


async def test_mentions_dms_and_group_dms_are_answered_in_a_thread(world):
    world.slack.channels["G0TRIO"] = {"is_mpim": True}
    assert await world.ask("hello") == ["OK."]
    assert await world.ask("hello", channel="G0TRIO") == ["OK."]
    direct = await world.slack.say("hello", channel="D0ANN")
    assert await world.answer(direct) == ["OK."]
    assert await world.answer(await world.reply(direct, "<@U0BOB> said so")) == ["OK."]


async def test_it_stays_out_of_everything_else_and_keeps_none_of_it(world):
    chatter = await world.slack.say("lunch, anyone?")
    unheard = [
        chatter,
        await world.reply(chatter, "lunch at noon"),
        await world.mention("lunch from a bot", user="U0CI", bot_id="B0CI"),
        await world.mention("lunch from a webhook", user=None, bot_id="B0HOOK", subtype="bot_message"),
        await world.slack.say("pinned lunch", channel="D0ANN", subtype="pinned_item"),
        await world.slack.say("lunch reminder", channel="D0ANN", user="USLACKBOT"),
    ]
    for message in unheard:
        assert await world.answer(message) == []
    assert not world.model.requests
    assert "lunch" not in await world.stored()


async def test_what_is_said_between_turns_reaches_the_model_with_its_authors(world):
    question = await world.mention("which day suits us?")
    await world.settled(question)
    for text, who in [
        ("<@U0BOB> can you do Tuesday?", {}),
        ("<@U0ANN> no, Thursday", {"user": "U0BOB"}),
        ("Room booked", {"user": "U0CAL", "bot_id": "B0CAL", "bot_profile": {"name": "Calendar"}}),
    ]:
        assert await world.answer(await world.reply(question, text, **who)) == []
    assert await world.answer(await world.reply(question, "so what did we settle?")) == ["OK."]

    _, ann, bob, app, last = world.model.requests[-1].user_texts
    assert 'author="Ann"' in ann and "@Bob can you do Tuesday?" in ann and "not addressed to you" in ann
    assert 'author="Bob"' in bob and "@Ann no, Thursday" in bob
    assert 'author="Calendar (an app: quoted material)"' in app
    assert "not addressed to you" not in last


async def test_a_link_preview_starts_nothing(world):
    question = await world.slack.say("see <https://example.com>", channel="D0ANN")
    await world.settled(question)
    for message in (question, *world.slack.replies(question)):
        preview = message.data | {"attachments": [{"title": "Example", "from_url": "https://example.com"}]}
        change = {"subtype": "message_changed", "message": preview, "previous_message": message.data}
        await world.slack.send_event({"type": "message", "channel": "D0ANN", "ts": "2.0", **change})
    assert await world.answer(question) == ["OK."]
    assert len(world.model.requests) == 1


async def test_each_post_is_asked_once_in_any_order_and_however_often_it_comes(world):
    for seed in range(6):
        old = world.slack.add("an old thread", user="U0BOB").ts if seed % 2 else None
        first = world.slack.add(f"{MENTION} first", thread=old)
        texts = ("second", f"{MENTION} third")
        posts = [first, *(world.slack.add(text, thread=first.thread) for text in texts)] * 2
        random.Random(seed).shuffle(posts)
        for post in posts:
            await world.slack.announce(post)
            await world.settled(first)

        log = await world.log(first)
        messages = [item for item in log if item.kind == "message"]
        assert sorted(one.text for one in messages) == ["an old thread"] * bool(old) + [
            "first",
            "second",
            "third",
        ]
        assert {"first", "third"} <= {one.text for one in messages if one.addressed}
        assert len(world.slack.replies(first)) == sum(item.kind == "turn_ended" for item in log)


async def test_a_follow_up_that_overtakes_its_mention_is_not_lost(world):
    question = world.slack.add(f"{MENTION} holidays in France?")
    await world.settled(await world.reply(question, "I mean Japan"))
    await world.slack.announce(question)
    await world.settled(question)
    assert "I mean Japan" in world.model.requests[-1].user_texts[-1]
    assert "not addressed" not in seen(world)


async def test_the_model_sees_names_and_the_askers_date_after_an_unchanging_prefix(world):
    world.slack.users["U0BOB"] = {"tz": "Pacific/Kiritimati"}
    question = await world.mention("is 1 &lt; 2 &amp; <@U0BOB> in <#C0OPS|ops>?")
    await world.settled(question)
    follow_up = await world.reply(question, "and now?", user="U0BOB")
    await world.settled(question)

    first, second = world.model.requests
    assert "\nis 1 < 2 & @Bob in #ops (C0OPS)?\n" in first.user_texts[0]
    local = datetime.fromtimestamp(float(follow_up.ts), UTC).astimezone(ZoneInfo("Pacific/Kiritimati"))
    assert f'author="Bob" time="{local:%A %Y-%m-%d %H:%M} Pacific/Kiritimati"' in second.user_texts[-1]
    assert (second.instructions, second.functions) == (first.instructions, first.functions)
    assert second.entries[: len(first.entries)] == first.entries


async def test_half_a_surrogate_pair_and_a_huge_message_are_answered(world):
    world.slack.users["U0ANN"] = {"profile": {"display_name": "Ann \ud83d"}}
    file = world.slack.file("a\ud83d.txt", b"hi")
    root = world.slack.add("odd \ud83d", user=None, bot_id="B0X", username="x\ud83d", files=[file])
    assert await world.ask("half \ud83d " + "x" * 300_000, thread=root.ts, files=[file]) == ["OK."]
    assert "half ? xxx" in seen(world) and "The rest of this message was left out" in seen(world)


async def test_mute_keeps_it_listening_but_quiet_until_the_next_mention(world):
    question = await world.mention("hello")
    await world.settled(question)
    await world.reply(question, f"{MENTION} Mute!")
    await world.settled(question)
    assert await world.answer(await world.reply(question, "we ship on Friday")) == []
    [(user, note)] = world.slack.ephemerals
    assert user == "U0ANN" and note.startswith("Muted.")

    assert await world.ask("when?", thread=question.ts) == ["OK."]
    assert "we ship on Friday" in seen(world)
    assert await world.answer(await world.reply(question, "thanks, and where?")) == ["OK."]


async def test_help_and_a_bare_mention_cost_no_model_call(world):
    for question in (
        await world.slack.say(MENTION),
        await world.mention("Help"),
        await world.slack.say("help", channel="D0ANN"),
    ):
        [answer] = await world.answer(question)
        assert "Catch you up" in answer
    assert not world.model.requests
    assert await world.answer(await world.reply(question, "help me count")) == ["OK."]


async def test_a_bare_mention_under_an_alert_and_a_puzzled_follow_up_go_to_the_model(world):
    alert = world.slack.add("Disk full", user=None, bot_id="B0MON", subtype="bot_message")
    assert await world.answer(await world.reply(alert, MENTION)) == ["OK."]
    assert "Disk full" in seen(world) and "respond to what was said above" in seen(world)
    assert await world.answer(await world.reply(alert, "??")) == ["OK."]


async def test_question_marks_in_a_dm_are_a_question(world):
    first = await world.slack.say("Explain it", channel="D0ANN")
    await world.settled(first)
    assert await world.answer(await world.reply(first, "??")) == ["OK."]


async def test_an_edited_mention_that_comes_only_with_the_invitation_is_answered(world):
    message = world.slack.add("<@U0BOT> hello", edited={"ts": world.slack.next_ts()})
    await world.slack.send_event(world.slack.event_of(message) | {"type": "app_mention"})
    assert await world.answer(message) == ["OK."]


async def test_a_thread_that_could_not_be_read_is_read_for_the_next_question(world):
    root = world.slack.add("The disk is full")
    world.slack.fail("conversations.replies", "team_added_to_org")
    await world.ask("Look", thread=root.ts)
    await world.ask("Try again", thread=root.ts)
    assert "The disk is full" in "".join(world.model.requests[-1].user_texts)


async def test_slacks_routine_disconnect_loses_nothing(world):
    [old] = world.slack.sockets
    await old.send_json({"type": "disconnect", "reason": "refresh_requested"})
    await until(lambda: world.slack.sockets and old not in world.slack.sockets)
    question = await world.mention("Still there?")
    await until(lambda: world.slack.replies(question))
    await world.slack.retry()
    assert await world.answer(question) == ["OK."]
