"""Which calls wait for a person. A URL that the model composed could carry the thread's contents out."""

import re
from collections.abc import Iterator

from bot.agent.items import Message, ModelReply, ToolCall, ToolResult
from bot.agent.state import State
from bot.agent.tool import ToolSpec, parse_arguments

URL = re.compile(r"https?://[^\s<>\"`|]+")
CLOSING_PUNCTUATION = ".,;:!?)]}'*_"


def needs_approval(spec: ToolSpec, call: ToolCall, state: State) -> bool:
    if spec.approval == "recurring":
        return bool(parse_arguments(call).get("cron"))
    if spec.approval != "unseen_url":
        return spec.approval == "always"
    url = str(parse_arguments(call).get("url"))
    # Whole URLs only: a prefix of one can name another host.
    return not any(
        seen.startswith(url) and not seen.removeprefix(url).strip(CLOSING_PUNCTUATION)
        for text in _written_by_others(state)
        for seen in URL.findall(text.replace("](", " "))
    )


def _written_by_others(state: State) -> Iterator[str]:
    for item in state.items:
        match item:
            case Message(scheduled=False, own=False):  # The model words a schedule's prompt.
                yield item.text
                yield from (attachment.excerpt for attachment in item.attachments)
            case ToolResult(external=True):
                yield item.text
            case ModelReply():
                yield from item.citations
