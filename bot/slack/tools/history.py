"""A period of a channel, threads included, cut to what one result holds and saying what it covers."""

from contextlib import aclosing
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo

from bot.agent.text import clip
from bot.agent.tool import MAX_RESULT_CHARS, Output
from bot.slack.api import Json
from bot.slack.incoming.intake import is_content
from bot.slack.incoming.message_text import message_files
from bot.slack.incoming.transcriber import Transcriber

ROOM_CHARS = MAX_RESULT_CHARS - 1000
MESSAGE_CHARS = 1200
MAX_PAGES = 5
MAX_THREADS = 20
OLDER_THREADS = timedelta(days=7)  # How far before the period a thread with replies in it may have begun.


@dataclass(frozen=True)
class History:
    transcriber: Transcriber
    channel: str
    zone: tzinfo

    async def period(self, since: datetime, until: datetime) -> Output:
        roots, exhausted = await self._roots(since, until)
        entries: list[str] = []
        read: list[Json] = []
        room, threads, taken = ROOM_CHARS, 0, 0
        for root in roots:
            replies = await self._replies(root, since) if root.get("reply_count") else []
            threads += bool(root.get("reply_count"))
            entry = clip(await self._entry([root, *replies], MESSAGE_CHARS), ROOM_CHARS // 2)
            if len(entry) > room:
                break
            entries.append(entry)
            read += [root, *replies]
            room, taken = room - len(entry) - 2, taken + 1
            if threads == MAX_THREADS:
                break
        coverage = (
            f"Read {len(read)} messages, from {since:%Y-%m-%d %H:%M} to {until:%Y-%m-%d %H:%M} ({self.zone})."
        )
        if taken < len(roots) or not exhausted:
            edge = datetime.fromtimestamp(float(roots[taken - 1]["ts"]), self.zone) if taken else until
            coverage += (
                f" INCOMPLETE: threads begun before {edge:%Y-%m-%d %H:%M} were not read. For them, ask again"
                f" with the same `since`, and `before` set to {edge.isoformat()}. Or tell the asker."
            )
        return self._output([coverage, *reversed(entries)], read)

    async def message(self, ts: str, thread: str) -> Output | None:
        """One message in full, then as much as fits of its thread."""
        messages = await self._thread(thread)
        if not (linked := [message for message in messages if message["ts"] == ts]):
            return None
        parts = [await self._entry(linked, ROOM_CHARS // 2)]
        if len(messages) > 1:
            rest = clip(await self._entry(messages, MESSAGE_CHARS), ROOM_CHARS - len(parts[0]))
            parts.append(f"Its thread, of {len(messages)} messages:\n{rest}")
        return self._output(parts, messages)

    async def _roots(self, since: datetime, until: datetime) -> tuple[list[Json], bool]:
        """Newest first, and whether those are all."""
        roots: list[Json] = []
        oldest, latest = f"{(since - OLDER_THREADS).timestamp():f}", f"{until.timestamp():f}"
        api = self.transcriber.workspace.api
        async with aclosing(
            api.pages("conversations.history", "messages", channel=self.channel, oldest=oldest, latest=latest)
        ) as pages:
            for _ in range(MAX_PAGES):
                if (page := await anext(pages, None)) is None:
                    return roots, True
                roots += (
                    root
                    for root in page
                    if is_content(root) and float(root.get("latest_reply") or root["ts"]) >= since.timestamp()
                )
        return roots, any(float(root["ts"]) < since.timestamp() for root in page or ())

    async def _replies(self, root: Json, since: datetime) -> list[Json]:
        messages = await self._thread(root["ts"], oldest=f"{since.timestamp():f}")
        return [message for message in messages if message["ts"] != root["ts"]]

    async def _thread(self, ts: str, oldest: str | None = None) -> list[Json]:
        pages = self.transcriber.workspace.api.pages(
            "conversations.replies", "messages", channel=self.channel, ts=ts, oldest=oldest
        )
        return list(
            {
                message["ts"]: message async for page in pages for message in page if is_content(message)
            }.values()
        )

    async def _entry(self, messages: list[Json], chars: int) -> str:
        lines = [self.transcriber.workspace.permalink(self.channel, messages[0])]
        for original, message in zip(messages, await self.transcriber.transcribe(messages), strict=True):
            files = "".join(f" [File: {file.get('name')}]" for file in message_files(original))
            text = clip(message.text + files, chars).replace("\n", "\n    ")
            indent = "  ↳ " if len(lines) > 1 else ""
            lines.append(
                f"{indent}{message.at.astimezone(self.zone):%a %d %b %H:%M} {message.author.name}: {text}"
            )
        return "\n".join(lines)

    def _output(self, parts: list[str], messages: list[Json]) -> Output:
        # A URL in one of the bot's own messages is one that the model composed.
        return Output("\n\n".join(parts), external=not any(map(self.transcriber.workspace.wrote, messages)))
