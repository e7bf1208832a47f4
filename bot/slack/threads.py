"""Read a thread's root and its newest replies, in a few calls however long it is."""

from dataclasses import dataclass
from typing import Any

from bot.slack.api import PAGE_SIZE, Api, Json

ENOUGH_REPLIES = 150
MAX_PROBES = 30


@dataclass(frozen=True)
class Thread:
    root: Json
    replies: list[Json]  # Oldest first.
    whole: bool  # Whether those are all the replies of the period that was asked for.

    @property
    def left_out(self) -> int:
        return 0 if self.whole else max(0, int(self.root.get("reply_count", 0)) - len(self.replies))


async def read_thread(api: Api, channel: str, ts: str, *, since: float = 0) -> Thread:
    """Slack pages from the oldest reply on, so the time from which one page reaches the end is bisected."""

    async def page(**bounds: Any) -> Thread:
        found = await api.call("conversations.replies", channel=channel, ts=ts, limit=PAGE_SIZE, **bounds)
        messages: list[Json] = found.get("messages") or []
        return Thread(
            root=next((message for message in messages if message["ts"] == ts), {}),
            replies=[message for message in messages if message["ts"] != ts],
            whole=not (found.get("response_metadata") or {}).get("next_cursor"),
        )

    first = await page(oldest=f"{since:f}" if since else None)
    if first.whole:
        return first
    root, newest = first.root or (await page()).root, list[Json]()
    early, late = max(since, float(ts)), float(root.get("latest_reply") or ts)
    for _ in range(MAX_PROBES):
        middle = (early + late) / 2
        if (rest := await page(oldest=f"{middle:f}")).whole:
            late, newest = middle, rest.replies
        else:
            early = middle
        if len(newest) >= ENOUGH_REPLIES:
            break
    return Thread(root, newest, whole=False)


async def read_one(api: Api, channel: str, thread: str, ts: str) -> Json | None:
    found = await api.call(
        "conversations.replies", channel=channel, ts=thread, oldest=ts, latest=ts, inclusive=True
    )
    return next((message for message in found.get("messages") or [] if message["ts"] == ts), None)
