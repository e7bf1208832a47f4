"""Whoever wrote a history, replay it in a form that any provider accepts."""

import re
from base64 import b64encode
from collections.abc import Iterator
from hashlib import sha256

from bot.agent.items import ModelReply, ToolCall, ToolResult
from bot.agent.model import Request, UserText
from bot.agent.tool import ToolError, parse_arguments

MAX_ID_CHARS = 64


def replayed(request: Request, source: str) -> Iterator[UserText | ModelReply | ToolResult]:
    """The history with ids as they go on the wire, well-formed calls, and no other source's `native`."""
    wire_ids: dict[str, str] = {}
    taken: set[str] = set()
    for entry in request.history:
        match entry:
            case ModelReply() if entry.calls or entry.source != source:
                own = entry.source == source
                for call in entry.calls:
                    fit = own and 0 < len(call.provider_id) <= MAX_ID_CHARS and call.provider_id not in taken
                    wire_ids[call.id] = call.provider_id if fit else call.id
                    taken.add(wire_ids[call.id])
                calls = tuple(_well_formed(call, wire_ids[call.id]) for call in entry.calls)
                yield entry.model_copy(update={"calls": calls, "native": entry.native if own else None})
            case ToolResult():
                if entry.call_id in wire_ids:
                    yield entry.model_copy(update={"call_id": wire_ids[entry.call_id]})
            case _:
                yield entry


def _well_formed(call: ToolCall, id: str) -> ToolCall:
    """The call's result has told the model what was wrong with the original."""
    try:
        arguments = call.arguments if parse_arguments(call) else "{}"
    except ToolError:
        arguments = "{}"
    return ToolCall(id=id, name=re.sub(r"[^A-Za-z0-9_-]", "_", call.name)[:64] or "_", arguments=arguments)


def image_urls(entry: UserText, request: Request) -> list[str]:
    return [
        f"data:{image.image_type};base64,{b64encode(request.images[image.id]).decode()}"
        for image in entry.images
        if image.id in request.images
    ]


def cache_key(request: Request) -> str:
    return sha256(str(request.origin.conversation).encode()).hexdigest()[:32]
