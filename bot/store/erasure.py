"""Erase all that is kept of one person, apart from the audit record."""

import asyncio

from bot.agent.items import Conversation, Message
from bot.store.conversations import Conversations
from bot.store.memories import Memories
from bot.store.schedules import Schedules
from bot.store.usage import Ledger


async def erase_person(
    person: str, conversations: Conversations, memories: Memories, schedules: Schedules, ledger: Ledger
) -> int:
    """Returns how many conversations they had written in."""
    for schedule in await schedules.by(person):
        await schedules.remove(schedule)
    count = 0
    for conversation in await conversations.recent():
        if any(
            isinstance(item, Message) and item.author.id == person
            for item in await conversations.log(conversation)
        ):
            count += 1
            await (
                conversations.erase(conversation)
                if conversation.direct
                else _erase_messages(person, conversations, conversation)
            )
    for memory in await memories.by(person):
        await memories.remove(memory)
    await ledger.erase(person)
    return count


async def _erase_messages(person: str, conversations: Conversations, conversation: Conversation) -> None:
    while await conversations.exists(conversation):
        async with conversations.lease(conversation, even_if_idle=True) as journal:
            if journal:
                await journal.revise(
                    lambda message: message.erased() if message.author.id == person else message
                )
                await journal.abandon(crashed=False)  # A server then sees to whatever was pending.
                return
        await asyncio.sleep(0.5)  # A turn is under way.
