"""What was said in a thread before the bot was called into it. The model is told of anything left out."""

import asyncio
from dataclasses import dataclass

from bot.agent.items import Conversation
from bot.slack.api import Api, Json, SlackError
from bot.slack.incoming.intake import is_content
from bot.slack.incoming.message_text import message_text
from bot.slack.threads import read_thread

MAX_CHARS = 120_000
PATIENCE_S = 75  # Enough to wait out one minute of Slack's limit.


@dataclass(frozen=True)
class Backfill:
    earlier: list[Json]
    later: list[Json]  # Their own events may have come before there was a conversation to take them.
    omissions: str = ""  # In words for the model.
    failed: bool = False


async def read_backfill(api: Api, conversation: Conversation, asked_at: float) -> Backfill:
    try:
        async with asyncio.timeout(PATIENCE_S):
            thread = await read_thread(api, conversation.channel, conversation.thread)
    except (SlackError, TimeoutError):
        return Backfill([], [], "The earlier messages of this thread could not be read.", failed=True)
    replies = list(filter(is_content, thread.replies))
    earlier = [reply for reply in replies if float(reply["ts"]) <= asked_at]
    kept = _newest_that_fit(earlier)
    left_out = thread.left_out + len(earlier) - len(kept)
    return Backfill(
        earlier=[thread.root, *kept] if thread.root and is_content(thread.root) else kept,
        later=replies[len(earlier) :],
        omissions=f"The {left_out:,} oldest replies of this thread were left out." if left_out else "",
    )


def _newest_that_fit(replies: list[Json]) -> list[Json]:
    room = MAX_CHARS
    for index in reversed(range(len(replies))):
        if (room := room - len(message_text(replies[index], {}))) < 0:
            return replies[index + 1 :]
    return replies
