"""A period of a channel, threads included, cut to what one result holds and saying what it covers."""

from contextlib import aclosing
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo

from bot.agent.text import clip
from bot.agent.tool import MAX_RESULT_CHARS, Output
from bot.slack.api import Json, time_of
from bot.slack.incoming.intake import is_content
from bot.slack.incoming.message_text import message_files
from bot.slack.incoming.transcriber import Transcriber
from bot.slack.threads import Thread, read_one, read_thread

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
        shown: list[Json] = []
        room, threads = ROOM_CHARS, 0
        for root in roots:
            thread = Thread(root, [], whole=True)
            if root.get("reply_count"):
                thread, threads = await self._thread(root["ts"], since.timestamp()), threads + 1
            entry, messages = await self._entry(root, thread, ROOM_CHARS // 2)
            if (room := room - len(entry) - 2) < 0:
                break
            entries.append(entry)
            shown += messages
            if threads == MAX_THREADS:
                break
        coverage = (
            f"Read {len(shown)} messages, from {since:%Y-%m-%d %H:%M} to {until:%Y-%m-%d %H:%M}"
            f" ({self.zone}), with the replies since then to threads up to {OLDER_THREADS.days} days older."
        )
        if len(entries) < len(roots) or not exhausted:
            last = roots[: len(entries)][-1:]
            edge = time_of(last[0]["ts"]).astimezone(self.zone) if last else until
            coverage += (
                f" INCOMPLETE: threads begun before {edge:%Y-%m-%d %H:%M} were not read. For them, ask again"
                f" with the same `since`, and `before` set to {edge.isoformat()}. Or tell the asker."
            )
        return self._output([coverage, *reversed(entries)], shown)

    async def message(self, ts: str, thread_ts: str) -> Output | None:
        """One message in full, then as much as fits of its thread."""
        if not (linked := await read_one(self.transcriber.workspace.api, self.channel, thread_ts, ts)):
            return None
        [line] = await self._lines([linked], ROOM_CHARS // 2)
        parts, shown = [f"{self._permalink(linked)}\n{line}"], [linked]
        if "thread_ts" in linked:
            thread = await self._thread(linked["thread_ts"])
            entry, messages = await self._entry(thread.root or linked, thread, ROOM_CHARS - len(parts[0]))
            parts, shown = [*parts, f"Its thread:\n{entry}"], shown + messages
        return self._output(parts, shown)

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
                    if (is_content(root) or root.get("reply_count"))
                    and float(root.get("latest_reply") or root["ts"]) >= since.timestamp()
                )
        return roots, any(float(root["ts"]) < since.timestamp() for root in page or ())

    async def _thread(self, ts: str, since: float = 0) -> Thread:
        return await read_thread(self.transcriber.workspace.api, self.channel, ts, since=since)

    async def _entry(self, root: Json, thread: Thread, room: int) -> tuple[str, list[Json]]:
        """The root and the newest replies that fit: as text, and as they came."""
        replies = list(filter(is_content, thread.replies))
        head, *lines = await self._lines([root, *replies], MESSAGE_CHARS)
        head, lines = f"{self._permalink(root)}\n{head}", [f"  ↳ {line}" for line in lines]
        while lines and len(head) + sum(map(len, lines)) + len(lines) > room:
            del lines[0]
        left_out = len(replies) - len(lines)
        if left_out or not thread.whole:
            head += f"\n  [INCOMPLETE: only the newest {len(lines)} of {root.get('reply_count')} replies.]"
        return "\n".join([head, *lines]), [root, *replies[left_out:]]

    async def _lines(self, messages: list[Json], chars: int) -> list[str]:
        lines = []
        for original, message in zip(messages, await self.transcriber.transcribe(messages), strict=True):
            files = "".join(f" [File: {file.get('name')}]" for file in message_files(original))
            text = clip((message.text + files).replace("\n", "\n    "), chars)
            lines.append(f"{message.at.astimezone(self.zone):%a %d %b %H:%M} {message.author.name}: {text}")
        return lines

    def _permalink(self, message: Json) -> str:
        return self.transcriber.workspace.permalink(self.channel, message)

    def _output(self, parts: list[str], messages: list[Json]) -> Output:
        # A URL in one of the bot's own messages is one that the model composed.
        return Output("\n\n".join(parts), external=not any(map(self.transcriber.workspace.wrote, messages)))
