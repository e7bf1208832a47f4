"""Read a thread that the bot has just been called into: its root, and its newest replies."""

from collections import deque
from contextlib import aclosing
from dataclasses import dataclass, field

from bot.agent.items import Conversation
from bot.slack.api import Api, Json, SlackError
from bot.slack.incoming.intake import is_content

MAX_REPLIES = 150
MAX_CHARS = 120_000
MAX_PAGES = 40


@dataclass
class Thread:
    root: Json | None = None
    replies: deque[Json] = field(default_factory=deque)  # The newest of those before the question.
    later: list[Json] = field(default_factory=list)
    skipped: int = 0
    complete: bool = False

    @property
    def earlier(self) -> list[Json]:
        return [*filter(None, [self.root]), *self.replies]

    @property
    def omissions(self) -> str:
        """In words for the model."""
        skipped = (
            f"The {self.skipped:,} oldest replies of this thread were left out. " if self.skipped else ""
        )
        return (skipped + ("" if self.complete else "Part of this thread could not be read.")).strip()


async def read_thread(api: Api, conversation: Conversation, before: str) -> Thread:
    thread, chars = Thread(), 0
    pages = api.pages(
        "conversations.replies", "messages", channel=conversation.channel, ts=conversation.thread
    )
    try:
        async with aclosing(pages):
            for _ in range(MAX_PAGES):
                if (page := await anext(pages, None)) is None:
                    thread.complete = True
                    break
                for message in filter(is_content, page):
                    if message["ts"] > before:
                        thread.later.append(message)
                    elif message["ts"] == conversation.thread != before:  # It may head every page.
                        thread.root = message
                    elif message["ts"] < before:
                        thread.replies.append(message)
                        chars += len(message.get("text") or "")
                while len(thread.replies) > MAX_REPLIES or chars > MAX_CHARS:
                    chars -= len(thread.replies.popleft().get("text") or "")
                    thread.skipped += 1
    except SlackError:
        pass  # The answer goes ahead, and the model is told what is missing.
    return thread
