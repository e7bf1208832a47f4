"""The Responses protocol, stateless: each request replays every output item, in its order."""

import re
from collections.abc import Iterator
from typing import cast
from urllib.parse import quote

from bot.agent.items import ModelReply, ToolCall, ToolResult, Usage
from bot.agent.model import Request, UserText
from bot.models.draft import Draft, Json
from bot.models.errors import reported
from bot.models.history import cache_key, image_urls, replayed
from bot.models.remote import RemoteModel
from bot.models.schemas import strict_function

WEB_SEARCH = {"type": "web_search", "user_location": {"type": "approximate"}}  # Else it assumes the US.


class ResponsesDraft(Draft):
    def __init__(self) -> None:
        super().__init__()
        self._items: list[Json] = []
        self._commentary = False
        self._streamed = False  # Whether any of the current message came as deltas.

    def read(self, event: Json) -> None:
        match event.get("type"):
            case "response.output_text.delta" | "response.refusal.delta":
                self._streamed = True
                (self.think if self._commentary else self.say)(event["delta"])
            case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
                self.think(event["delta"])
            case "response.reasoning_summary_part.done":
                self.think("\n\n")
            case "response.web_search_call.searching":
                self.think("Searching the web\n\n")
            case "response.output_item.added" if event["item"]["type"] == "message":
                self._commentary = event["item"].get("phase") == "commentary"
                if self.text and not self._commentary:
                    self.say("\n\n")
            case "response.output_item.done":
                self._add(event["item"])
            case "response.completed" | "response.incomplete":
                self._close(event["response"], whole=event["type"] == "response.completed")
            case "response.failed":
                raise reported(event["response"].get("error"))
            case "error":
                raise reported(event)

    def _add(self, item: Json) -> None:
        self._items.append(item)
        if item["type"] == "message":
            if not self._streamed and item.get("phase") != "commentary":
                self.say(_text(item))
            self._streamed = False

    def _close(self, response: Json, whole: bool) -> None:
        for item in [] if self._items else response.get("output") or []:
            self._add(item)
        filtered = (response.get("incomplete_details") or {}).get("reason") == "content_filter"
        self.closed, self.ending = True, "stop" if whole else "content_filter" if filtered else "length"
        usage = response.get("usage") or {}
        self.usage = Usage(
            input_tokens=usage.get("input_tokens") or 0,
            cached_tokens=(usage.get("input_tokens_details") or {}).get("cached_tokens") or 0,
            output_tokens=usage.get("output_tokens") or 0,
        )

    def finish(self) -> ModelReply:
        messages = [item for item in self._items if item["type"] == "message"]
        calls = [
            (item.get("call_id") or "", item["name"], item.get("arguments") or "")
            for item in self._items
            if item["type"] == "function_call"
        ]
        if not (calls or self.text):  # Commentary is then all the answer there is.
            self.say("\n\n".join(_text(item) for item in messages if item.get("phase") == "commentary"))
        cited = dict(_citations(messages))
        if links := [_link(title, url) for url, title in cited.items() if url not in self.text]:
            self.say("\n\nSources: " + ", ".join(links))
        native = _replayable(self._items) if messages or not self.text else None
        return self.reply(calls, native).model_copy(update={"citations": tuple(cited)})


class ResponsesModel(RemoteModel):
    path = "responses"
    draft = ResponsesDraft

    def body(self, request: Request) -> Json:
        effort = self.endpoint.reasoning_effort
        body: Json = {
            "instructions": request.instructions,
            "input": [item for entry in replayed(request, self.source) for item in _input(entry, request)],
            "store": False,
            "include": ["reasoning.encrypted_content"],
            "reasoning": {"summary": "auto"} | ({"effort": effort} if effort else {}),
            "prompt_cache_key": cache_key(request),
        }
        tools = [{"type": "function"} | strict_function(spec) for spec in request.tools]
        if tools := tools + ([WEB_SEARCH] if self.endpoint.web_search else []):
            body |= {"tools": tools} | ({} if request.may_call else {"tool_choice": "none"})
        return body


def _input(entry: UserText | ModelReply | ToolResult, request: Request) -> Iterator[Json]:
    match entry:
        case UserText():
            urls = image_urls(entry, request)
            images = [{"type": "input_image", "image_url": url, "detail": "auto"} for url in urls]
            content = [{"type": "input_text", "text": entry.text}, *images] if images else entry.text
            yield {"role": "user", "content": content}
        case ToolResult():
            yield {"type": "function_call_output", "call_id": entry.call_id, "output": entry.text}
        case ModelReply() if entry.native:
            calls = iter(entry.calls)
            for item in cast(list[Json], entry.native):
                yield item | _call(next(calls)) if item["type"] == "function_call" else item
        case ModelReply():
            if entry.text:
                yield {"type": "message", "role": "assistant", "content": entry.text}
            yield from map(_call, entry.calls)


def _call(call: ToolCall) -> Json:
    return {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}


def _replayable(items: list[Json]) -> list[Json]:
    """Reasoning needs an item after it. Unless it is sealed, ids would refer to what was never stored."""
    while items and items[-1]["type"] == "reasoning":
        items = items[:-1]
    if all(item.get("encrypted_content") for item in items if item["type"] == "reasoning"):
        return items
    return [
        {key: value for key, value in item.items() if key != "id"}
        for item in items
        if item["type"] == "function_call" or item.get("content")
    ]


def _text(message: Json) -> str:
    return "".join(part.get("text") or part.get("refusal") or "" for part in message.get("content") or [])


def _citations(messages: list[Json]) -> Iterator[tuple[str, str]]:
    for message in messages:
        for part in message.get("content") or []:
            for note in part.get("annotations") or []:
                if note.get("type") == "url_citation":
                    yield note["url"].encode(errors="replace").decode(), note.get("title") or note["url"]


def _link(title: str, url: str) -> str:
    """A page's title is a stranger's text, and must not become markup."""
    label = re.sub(r"[\\\[\]<>`*_]", r"\\\g<0>", " ".join(title.split()))
    return f"[{label}]({quote(url, safe='%/:?#@!$&*+,;=~')})"
