"""Erase all that is kept of one person, apart from the audit record."""

import asyncio
from typing import NamedTuple

from bot.agent.items import Conversation, Message
from bot.store.conversations import Conversations
from bot.store.memories import Memories
from bot.store.schedules import Schedules
from bot.store.usage import Ledger


class Erasure(NamedTuple):
    conversations: int
    memories: int
    schedules: int


async def erase_person(
    person: str, conversations: Conversations, memories: Memories, schedules: Schedules, ledger: Ledger
) -> Erasure:
    scheduled = await schedules.by(person)
    for schedule in scheduled:  # First, so that none starts a conversation meanwhile.
        await schedules.remove(schedule)
    stored = await conversations.recent()
    written_in = {one for one in stored if await _has_written(person, conversations, one)}
    # A whole DM is theirs, also the threads in which they have deleted all that they wrote.
    dms = {(one.workspace, one.channel) for one in written_in if one.direct}
    theirs = {one for one in stored if (one.workspace, one.channel) in dms}
    for conversation in theirs:
        await conversations.erase(conversation)
    for conversation in written_in - theirs:
        await _erase_messages(person, conversations, conversation)
    remembered = await memories.by(person)
    for memory in remembered:
        await memories.remove(memory)
    await ledger.erase(person)
    return Erasure(len(written_in | theirs), len(remembered), len(scheduled))


async def _has_written(person: str, conversations: Conversations, conversation: Conversation) -> bool:
    log = await conversations.log(conversation)
    return any(isinstance(item, Message) and item.author.id == person for item in log)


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
