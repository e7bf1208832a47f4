import asyncio

import pytest
from fakeredis.aioredis import FakeRedis

from bot.store.budgets import Balance, Budgets, Limit

EDITS = Limit("edits", 4, 600)


@pytest.fixture
async def process():
    """Each call gives the budgets as a new process would see them."""
    async with FakeRedis() as redis:
        yield lambda: Budgets(redis)


async def spend_all(budgets, limit=EDITS):
    spent = 0
    while not await budgets.take(limit):
        spent += 1
    return spent


async def test_processes_that_race_get_the_limit_between_them(process):
    waits = await asyncio.gather(*(process().take(EDITS) for _ in range(10)))

    assert waits.count(0) == 4
    assert 500 < min(filter(None, waits)) <= 600
    assert await process().take(Limit("posts", 1, 600)) == 0


async def test_a_slot_comes_back_after_the_wait_that_was_named(process):
    brief = Limit("brief", 1, 0.1)
    await process().take(brief)
    await asyncio.sleep(await process().take(brief) + 0.11)

    assert await process().take(brief) == 0


async def test_a_reserved_slot_is_kept_for_its_holder(process):
    assert await process().reserve(EDITS, "ann")
    assert await process().reserve(EDITS, "ann")
    assert await spend_all(process()) == 3
    assert not await process().reserve(EDITS, "bob")

    assert await process().take(EDITS, holder="ann") == 0
    assert await process().balance(EDITS) == Balance(spare=0, reserved=0)


async def test_a_released_slot_is_spare_again(process):
    await process().reserve(EDITS, "ann")
    assert await process().balance(EDITS) == Balance(spare=3, reserved=1)
    await process().release(EDITS, "ann")

    assert await spend_all(process()) == 4


async def test_a_holder_that_has_to_wait_gets_the_next_free_slot(process):
    await spend_all(process())

    assert await process().take(EDITS, holder="ann") > 0
    assert await process().balance(EDITS) == Balance(spare=-1, reserved=1)


async def test_a_pause_stops_everyone_and_a_shorter_one_does_not_end_it(process):
    await process().reserve(EDITS, "ann")
    await process().pause(EDITS, 300)
    await process().pause(EDITS, 1)

    assert await process().take(EDITS) > 200
    assert await process().take(EDITS, holder="ann") > 200
    assert not await process().reserve(EDITS, "bob")
    assert (await process().balance(EDITS)).spare == 0


async def test_a_refusal_lowers_the_limit_but_not_below_a_quarter(process):
    limit, spares = Limit("edits", 16, 600), []
    for _ in range(6):
        await process().pause(limit, 0.001)
        await asyncio.sleep(0.005)
        spares.append((await process().balance(limit)).spare)

    assert spares == [12, 9, 6, 4, 4, 4]


async def test_a_lowered_limit_takes_back_no_reserved_slot(process):
    await process().reserve(EDITS, "ann")
    await spend_all(process())
    await process().pause(EDITS, 0.001)
    await asyncio.sleep(0.005)

    assert await process().take(EDITS, holder="ann") == 0
