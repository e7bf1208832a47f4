"""Schedules: made in the asker's zone, fired once, and run with their creator's present permissions."""

import asyncio
import json
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from bot.agent.items import Conversation, Person, now
from bot.store.schedules import MAX_PER_PERSON, Schedule
from tests.fakes.model import calls, says
from tests.fakes.slack_workspace import BOT, TEAM
from tests.scenarios.shortcuts import error_of, from_now, seen, use, use_all
from tests.scenarios.world import conversation_of, until


async def stored(world, *, user="U0ANN", channel="C0GEN", thread="1.0", id="s1", next_run=None, **fields):
    """A schedule as if made long ago. By default it is due now."""
    schedule = Schedule(
        id=id,
        prompt="stand-up",
        creator=Person(id=user, name=user[2:].title(), timezone="Europe/Lisbon"),
        conversation=Conversation(TEAM, channel, thread),
        next_run=next_run or now(),
        **fields,
    )
    world.slack.channels.setdefault(channel, {})
    await world.stores.schedules.add(schedule)
    return schedule


async def fired(world, schedule):
    """The schedule as it stands after its run: None if it is over."""

    async def moved_on():
        return await world.stores.schedules.get(schedule.id) != schedule

    await until(moved_on)
    return await world.stores.schedules.get(schedule.id)


async def test_a_time_is_read_in_the_askers_zone_and_the_confirmation_states_it(world):
    world.slack.users["U0ANN"] = {"tz": "Asia/Tokyo"}
    day = (now() + timedelta(days=3)).date()
    world.model.script(calls("schedule", prompt="call Bob", at=f"{day}T09:00"))
    question = await world.mention("remind me")
    await world.settled(question)

    [schedule] = await world.stores.schedules.by("U0ANN")
    assert schedule.next_run == datetime(day.year, day.month, day.day, 0, tzinfo=UTC)
    assert world.slack.replies(question)[0].notes == [
        f"Scheduled, {day:%A %d %B %Y} at 09:00 (Asia/Tokyo): call Bob"
    ]


async def test_a_one_off_lands_in_its_thread_once_and_cannot_schedule_more(world):
    question = await world.mention("about the launch")
    await world.settled(question)
    world.model.script(calls("schedule", prompt="again", at=from_now(days=1)), says("Stand-up time."))
    assert await fired(world, await stored(world, thread=question.ts)) is None

    assert await world.answer(question) == ["OK.", "Stand-up time."]
    assert "about the launch" in seen(world) and "due now" in seen(world)
    assert error_of(world.model.requests[-1].results[0])["type"] == "not_allowed"
    assert await world.stores.schedules.by("U0ANN") == []


async def test_a_reminder_whose_thread_was_deleted_starts_a_new_one(world):
    await fired(world, await stored(world))
    [root] = world.slack.top_level("C0GEN")
    assert root.words == "Scheduled by Ann: stand-up" and await world.answer(root) == ["OK."]


async def test_a_question_after_a_reminder_in_an_expired_thread_reads_that_thread(world):
    question = await world.mention("about the launch")
    await world.settled(question)
    await world.stores.conversations.erase(conversation_of(question))
    world.model.script(says("Stand-up time."))
    await fired(world, await stored(world, thread=question.ts))
    await world.settled(question)

    assert await world.answer(await world.reply(question, "what was that about?")) == ["OK."]
    assert "about the launch" in seen(world) and "Stand-up time." not in seen(world)


async def test_a_recurring_one_needs_approval_and_can_be_listed_and_cancelled_by_its_creator(world):
    world.model.script(calls("schedule", prompt="summarise #support", cron="0 9 * * 1-5"))
    question = await world.mention("every weekday at 9")
    request = await world.button(question, "Approve")
    assert await world.stores.schedules.by("U0ANN") == []
    await world.slack.click(request, "Approve")
    await world.settled(question)
    assert "next on" in world.slack.replies(question)[-1].notes[-1]

    [listed] = json.loads(await use(world, "list_schedules", within="D0ANN"))
    assert listed["prompt"] == "summarise #support" and "09:00" in listed["when"]
    assert await use(world, "list_schedules", within="C0OPS") == "[]"
    assert error_of(await use(world, "cancel_schedule", by="U0BOB", id=listed["id"]))["type"] == "not_found"
    assert await use(world, "cancel_schedule", id=listed["id"]) == "Cancelled."
    assert "summarise" not in str(await world.stores.schedules.by("U0ANN"))


async def test_bad_times_and_too_many_schedules_are_refused_with_the_reason(unstarted):
    world = await unstarted.start(skip_approval=["schedule"])
    for number in range(MAX_PER_PERSON):
        await stored(world, id=f"s{number}", next_run=now() + timedelta(days=1))
    faults = [
        ({}, "either"),
        ({"at": "Friday"}, "ISO 8601"),
        ({"at": from_now(hours=-1)}, "It is now"),
        ({"at": from_now(days=500)}, "400 days"),
        ({"cron": "*/5 * * * *"}, "15 minutes"),
        ({"cron": "0 9 * *"}, "five fields"),
        ({"cron": "0 25 * * *"}, "not valid"),
        ({"at": from_now(days=1)}, "can have 25"),
    ]
    results = await use_all(world, *(calls("schedule", prompt="x", **when) for when, _ in faults))
    for (_, reason), result in zip(faults, results, strict=True):
        assert reason in error_of(result)["message"]


async def test_nine_stays_nine_across_both_clock_changes_and_each_run_has_one_new_thread(world):
    await world.start_server()
    for id, eve, gap_h in [("spring", (2036, 3, 29), 23), ("autumn", (2036, 10, 25), 25)]:
        due = datetime(*eve, 9, tzinfo=ZoneInfo("Europe/Lisbon")).astimezone(UTC)
        schedule = await stored(world, id=id, channel=f"C0{id.upper()}", cron="0 9 * * *", next_run=due)
        # The timer, ten years early, and twice at once.
        await asyncio.gather(
            *(world.stores.turn_queue.add("schedule", id, due.isoformat(), key=id + copy) for copy in "ab")
        )
        assert (await fired(world, schedule)).next_run == due + timedelta(hours=gap_h)
        [root] = world.slack.top_level(schedule.conversation.channel)
        assert await world.answer(root) == ["OK."]


async def test_missed_runs_collapse_into_one_which_has_the_channels_memory_and_asks_for_approval(unstarted):
    world = await unstarted.start(require_approval=["get_current_time"])
    await use(world, "remember", within="C0OPS", fact="we meet in room 4")
    world.model.script(calls("get_current_time", timezone="UTC"))
    schedule = await stored(world, channel="C0OPS", cron="0 * * * *", next_run=now() - timedelta(days=3))
    assert (
        now() - timedelta(minutes=1) < (await fired(world, schedule)).next_run <= now() + timedelta(hours=1)
    )

    _, root = world.slack.top_level("C0OPS")
    await world.slack.click(await world.button(root, "Approve"), "Approve")
    await world.settled(root)
    assert (
        "room 4" in world.model.requests[-1].instructions
        and "error" not in world.model.requests[-1].results[0]
    )


async def test_a_schedule_whose_creator_may_no_longer_run_it_is_cancelled_and_they_are_told(world):
    await world.ask("hello")
    world.slack.users["U0ANN"] = {"is_restricted": True}
    world.slack.channels["C0OLD"] = {"is_archived": True, "members": ["U0BOB", BOT]}
    for user, channel, reason in [
        ("U0ANN", "C0GEN", "guests"),
        ("U0CAT", "C0GEN", "no longer in its channel"),
        ("U0BOB", "C0OLD", "is archived"),
    ]:
        schedule = await stored(world, id=user, user=user, channel=channel, cron="0 9 * * *")
        assert await fired(world, schedule) is None
        [note] = await until(lambda user=user: world.slack.top_level(f"D{user[1:]}"))
        assert note.words.startswith("I cancelled your schedule") and reason in note.words
    assert len(world.model.requests) == 1


async def test_an_error_that_slack_does_not_list_delays_a_reminder_but_does_not_cancel_it(world):
    question = await world.mention("about the launch")
    await world.settled(question)
    world.slack.fail("conversations.members", "never_seen_before")
    await fired(world, await stored(world, thread=question.ts))

    assert await world.answer(question) == ["OK.", "OK."]
