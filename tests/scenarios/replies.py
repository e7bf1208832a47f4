"""What tests of replies share: a reply caught halfway, a budget used up, and the checks on any ending."""

import asyncio

from bot.slack.api import WINDOW_S
from bot.slack.methods import METHODS
from bot.store.budgets import Budgets, Limit
from tests.fakes.model import says
from tests.scenarios.world import until

WHOLE, HALF = "one two three four", "one two"
OWN_TOOLS = ["tests.scenarios.own_tools"]
RESERVABLE = "chat.update", "chat.stopStream", "reactions.remove", "agents.sessions.setStatus"


async def half_answered(world, text=WHOLE, **options):
    """The question, its first reply, and the event that lets the model finish."""
    hold = asyncio.Event()
    world.model.script(says(text, hold=hold, **options))
    question = await world.mention("Count")
    return question, await showing(world, question, lambda reply: reply.words), hold


async def showing(world, question, condition):
    return await until(lambda: next(filter(condition, world.slack.replies(question)), None))


def limit_of(world, method):
    return Limit(method, int(METHODS[method].per_minute * world.slack.rate_factor), WINDOW_S)


async def use_up(world, method, seconds=600):
    """As if another process had been told to wait."""
    await world.stores.budgets.pause(limit_of(world, method), seconds)


async def reservations(world):
    budgets = Budgets(world.stores.redis)
    held = {method: (await budgets.balance(limit_of(world, method))).reserved for method in RESERVABLE}
    return {method: count for method, count in held.items() if count}


async def ending(world, question):
    """The words of each reply, once the turn is over and has left nothing behind."""
    await world.settled(question)

    async def tidy():
        session = world.slack.sessions.get(question.thread, {})
        return not (question.reactions or await reservations(world)) and session.get("status") in (
            None,
            "active",
        )

    await until(tidy)  # On a loaded machine, a mark is left to a timer.
    replies = world.slack.replies(question)
    for reply in replies:
        assert not (reply.streaming or reply.buttons)
        assert all(card["status"] != "in_progress" for card in reply.cards.values())
    return [reply.words for reply in replies]
