"""Replies under Slack's real limits, which they have to share."""

import asyncio

import pytest

from bot.store.budgets import Limit
from tests.fakes.model import says
from tests.scenarios.replies import WHOLE, ending, half_answered, limit_of
from tests.scenarios.world import open_world, until


@pytest.fixture
async def world(tmp_path):
    async with open_world(tmp_path, rate_factor=1) as world:
        yield await world.start()


async def test_a_busy_channel_does_not_hold_up_another(world):
    await world.stores.budgets.pause(Limit("chat.postMessage:C0GEN", 3, 3), 600)
    stuck = [await world.mention("Hello") for _ in range(2)]
    await until(lambda: len(world.model.requests) == 2)

    assert await world.ask("Hello", channel="C0CALM") == ["OK."]
    assert not any(map(world.slack.replies, stuck))
    await world.stores.redis.delete(*await world.stores.redis.keys("*:paused"))
    assert [await world.answer(question) for question in stuck] == [["OK."]] * 2


async def test_posts_in_one_channel_wait_their_turn_rather_than_meet_a_429(world):
    questions = [await world.mention("Hello") for _ in range(5)]

    assert [await world.answer(question) for question in questions] == [["OK."]] * 5
    assert not world.slack.refusals


async def test_the_last_edit_lands_though_others_have_spent_every_spare_one(world):
    question, _, hold = await half_answered(world)
    while not await world.stores.budgets.take(limit_of(world, "chat.update")):
        pass
    hold.set()

    assert await ending(world, question) == [WHOLE]


async def test_more_replies_than_edits_all_end_whole_within_the_budget(world):
    for _ in range(47):
        await world.stores.budgets.take(limit_of(world, "chat.update"))
    hold = asyncio.Event()
    world.model.respond = lambda asked: says(WHOLE, hold=hold)
    questions = [await world.mention("Count", channel=f"C0N{n}", user=f"U0N{n}") for n in range(8)]
    await until(lambda: sum(bool(world.slack.replies(question)) for question in questions) == 3)
    hold.set()

    assert [await world.answer(question) for question in questions] == [[WHOLE]] * 8
    assert world.slack.count("chat.update") == 3
