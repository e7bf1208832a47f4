"""What Slack's documentation says it refuses: rates, sizes and malformed blocks."""

import re
import time
from collections import defaultdict, deque

TIERS = {
    10: "assistant.search.context",
    20: "chat.startStream chat.stopStream reactions.remove users.list",
    50: "chat.update chat.delete conversations.replies conversations.history conversations.info "
    "reactions.add agents.sessions.setStatus users.conversations",
    100: "chat.appendStream chat.postEphemeral users.info files.info views.publish conversations.members",
    300: "chat.postMessage",
}
PER_MINUTE = {method: calls for calls, methods in TIERS.items() for method in methods.split()}
POST_BURST = 4
CLOCK_SLACK_S = 0.01  # Redis counts in whole milliseconds.
STREAM_BYTES = 11_000
EMOJI, SHORTCODE = re.compile("[\U0001f300-\U0001faff]"), ":slightly_smiling_face:"
FENCED = re.compile(r"^(`{3,}).*?^\1", re.MULTILINE | re.DOTALL)
OWN_BLOCK = re.compile(r"^(?:#{1,6} .*|---+|`{3})$", re.MULTILINE)
TABLE = re.compile(r"^\|(?: *:?-+:? *\|)+$", re.MULTILINE)


class Refusal(Exception):
    """The API's `error`."""


class Rates:
    def __init__(self, factor):
        self.factor = factor
        self._calls = defaultdict(deque)
        self._closed_until = defaultdict(float)

    def close(self, method, seconds):
        self._closed_until[method] = time.monotonic() + seconds - CLOCK_SLACK_S

    def wait_s(self, method, channel):
        """Counts the call if it may go ahead."""
        windows = [(method, PER_MINUTE.get(method, 10_000), 60)]
        if method == "chat.postMessage":
            windows.append((channel, POST_BURST, POST_BURST - 1))
        now = time.monotonic()
        if now < self._closed_until[method]:
            return self._closed_until[method] - now
        for name, calls, seconds in windows:
            recent = self._calls[name]
            while recent and recent[0] <= now - seconds:
                recent.popleft()
            if len(recent) >= calls * self.factor:
                return recent[0] + seconds - now
        for name, _, _ in windows:
            self._calls[name].append(now)
        return 0


def nodes(tree):
    if isinstance(tree, dict):
        yield tree
    for child in tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ():
        yield from nodes(child)


def texts(tree):
    return [node["text"] for node in nodes(tree) if isinstance(node.get("text"), str)]


def check_blocks(blocks, most=50):
    if len(blocks) > most or "" in texts(blocks):
        raise Refusal("invalid_blocks")
    for node in nodes(blocks):
        if node.get("type") in ("plain_text", "mrkdwn") and len(node["text"]) > 3000:
            raise Refusal("invalid_blocks")


def check_message(text, blocks, *, editing):
    check_blocks(blocks)
    if not (text or blocks):
        raise Refusal("no_text")
    if editing and len(text.encode()) > 4000:
        raise Refusal("msg_too_long")
    markdown = [block["text"] for block in blocks if block["type"] == "markdown"]
    if sum(map(len, markdown)) > 12_000:
        raise Refusal("msg_too_long")
    if sum(len(EMOJI.sub(SHORTCODE, part).encode()) for part in texts(blocks)) > 13_200:
        raise Refusal("msg_blocks_too_long")
    # Slack makes a block of each heading, rule and fence, and of the prose between them.
    prose = [FENCED.sub("```", part) for part in markdown]
    if len(blocks) + 2 * sum(len(OWN_BLOCK.findall(part)) for part in prose) > 50:
        raise Refusal("invalid_blocks")
    if sum(len(TABLE.findall(part)) for part in prose) > 1:
        raise Refusal("only_one_table_allowed")
