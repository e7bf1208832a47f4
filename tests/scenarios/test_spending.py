"""Tokens are counted and limited, and `threadbot usage` reports them with the feedback."""

import asyncio
import json

import pytest

from bot.agent.items import Origin, Person, Usage
from tests.fakes.model import calls, says, together
from tests.fakes.slack_limits import nodes
from tests.scenarios.shortcuts import threadbot
from tests.scenarios.world import conversation_of, until


@pytest.mark.parametrize(
    ("setting", "whose", "spared"),
    [
        ("daily_tokens_per_person", "Your", ["U0BOB C0GEN"]),
        ("daily_tokens_per_channel", "This channel's", ["U0ANN C0OPS"]),
        ("daily_tokens", "The workspace's", []),
    ],
)
async def test_a_limit_reached_in_mid_turn_says_which_and_when_it_resets(unstarted, setting, whose, spared):
    world = await unstarted.start(**{setting: 100_000})
    world.slack.users["U0ANN"] = {"tz": "Asia/Tokyo"}
    world.model.script(*[together(calls("get_current_time", timezone="UTC"), usage=(60_000, 10))] * 2)
    question = await world.mention("loop")
    await world.settled(question)

    [note] = world.slack.replies(question)[-1].notes
    assert note.startswith(f"{whose} daily limit of 100,000 tokens") and note.endswith("09:00 (Asia/Tokyo).")
    assert len(world.model.requests) == 2
    for other in ("U0BOB C0GEN", "U0ANN C0OPS"):
        user, channel = other.split()
        assert (await world.ask("hello", user=user, channel=channel) == ["OK."]) == (other in spared)


async def test_a_stream_that_breaks_or_is_stopped_is_counted_too(world):
    words = ["four"] * 400
    world.model.script(says(words, fault="end"), says(words, hold=asyncio.Event()))
    question = await world.mention("count")
    await until(lambda: len(world.model.requests) == 2)
    [broken] = await world.stores.ledger.rows(2)
    assert (broken.model, broken.usage.output_tokens) == ("(unfinished)", 200)

    async def counted_again():
        [both] = await world.stores.ledger.rows(2)
        return both.usage.input_tokens == 2 * broken.usage.input_tokens > 0

    await world.settled(await world.reply(question, "stop"))
    await until(counted_again)


async def test_too_many_messages_in_a_minute_are_refused_privately_with_the_wait(unstarted):
    world = await unstarted.start(messages_per_minute=2)
    assert [await world.ask("hello") for _ in range(3)] == [["OK."], ["OK."], []]
    [(user, note)] = world.slack.ephemerals
    assert user == "U0ANN" and note.startswith("The limit is 2 messages a minute. Ask again in")
    assert await world.ask("hello", user="U0BOB") == ["OK."]


@pytest.mark.processes
async def test_usage_reports_tokens_with_cached_ones_apart_and_one_vote_for_each_person(unstarted):
    world = await unstarted.start(model="large")
    world.slack.users["U0EXT"] = {"team_id": "T0OTHER"}
    world.model.script(says("OK.", usage=(1200, 30)))
    question = await world.mention("hello")
    await world.settled(question)
    bob = Origin(conversation=conversation_of(question), asker=Person(id="U0BOB", name="Bob"))
    await world.stores.ledger.record(
        bob, "large", Usage(input_tokens=500, cached_tokens=400, output_tokens=5)
    )
    assert await world.stores.ledger.spent_today(bob) == (105, 1335, 1335)

    [reply] = world.slack.replies(question)
    [buttons] = (node for node in nodes(reply.blocks) if node.get("type") == "feedback_buttons")
    edits = world.slack.count("chat.update")
    for user, verdict in [("U0ANN", "bad"), ("U0ANN", "good"), ("U0BOB", "good"), ("U0EXT", "bad")]:
        await world.slack.click(reply, {"action_id": buttons["action_id"], "value": verdict}, user=user)
        await world.settled(question)
    assert world.slack.count("chat.update") == edits

    (_, table), (_, printed) = await asyncio.gather(
        threadbot(world, "usage"), threadbot(world, "usage", "--json", "--by", "model")
    )
    assert [line.split()[1:] for line in table.splitlines()[1:3]] == [
        ["U0ANN", "C0GEN", "large", "1,200", "0", "30"],
        ["U0BOB", "C0GEN", "large", "500", "400", "5"],
    ]
    assert json.loads(printed) == {
        "usage": [{"model": "large", "input_tokens": 1700, "cached_tokens": 400, "output_tokens": 35}],
        "feedback": {"good": 2, "bad": 0},
    }
