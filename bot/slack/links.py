"""Links to Slack messages."""

import re
from typing import NamedTuple

PERMALINK = re.compile(r"/archives/(\w+)/p(\d+)(\d{6})\b(?:.*?thread_ts=([\d.]+))?")


class Link(NamedTuple):
    channel: str
    ts: str
    thread: str

    def url(self, workspace_url: str) -> str:
        url = f"{workspace_url.rstrip('/')}/archives/{self.channel}/p{self.ts.replace('.', '')}"
        return url if self.thread == self.ts else f"{url}?thread_ts={self.thread}"


def parse_permalink(text: str) -> Link | None:
    if not (parts := PERMALINK.search(text)):
        return None
    ts = f"{parts[2]}.{parts[3]}"
    return Link(parts[1], ts, parts[4] or ts)
