"""Chat Completions, as its many servers speak it. Reasoning goes back under the name that it came in."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from typing import cast

from bot.agent.items import ModelReply, ToolResult, Usage
from bot.agent.model import Request, UserText
from bot.models.draft import Draft, Json
from bot.models.errors import Cause, Failure
from bot.models.history import cache_key, image_urls, replayed
from bot.models.remote import RemoteModel
from bot.models.schemas import loose_function, strict_function

REASONING_FIELDS = ("reasoning_content", "reasoning")
FOREIGN_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}


@dataclass
class PartialCall:
    id: str
    index: int | None
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    extra_content: Json = field(default_factory=dict)  # Gemini's thought signature.


class ChatDraft(Draft):
    def __init__(self) -> None:
        super().__init__()
        self._calls: list[PartialCall] = []
        self._reasoning: dict[str, list[str]] = defaultdict(list)
        self._details: dict[tuple[object, object], Json] = {}

    def read(self, event: Json) -> None:
        if usage := event.get("usage"):
            self.usage = Usage(
                input_tokens=usage.get("prompt_tokens") or 0,
                cached_tokens=(usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0,
                output_tokens=usage.get("completion_tokens") or 0,
            )
        for choice in event.get("choices") or ():
            delta = choice.get("delta") or {}
            text = delta.pop("content", None)
            if delta:
                self._read_beyond_text(delta)
            if text:
                self.say(text)
            # Some servers give a reason on every chunk, or "stop" with calls: it does not end the reading.
            self.ending = choice.get("finish_reason") or self.ending

    def _read_beyond_text(self, delta: Json) -> None:
        thoughts = {name: delta[name] for name in REASONING_FIELDS if delta.get(name)}
        for name, thought in thoughts.items():
            self._reasoning[name].append(thought)
        self.think(next(iter(thoughts.values()), ""))
        for detail in delta.get("reasoning_details") or ():
            merged = self._details.setdefault((detail.get("type"), detail.get("index")), {})
            for key, value in detail.items():
                if value is not None and (value != "" or key not in merged):
                    merged[key] = merged.get(key, "") + value if key in ("text", "summary") else value
        for fragment in delta.get("tool_calls") or ():
            self._assemble(fragment)
        if refusal := delta.get("refusal"):
            self.say(refusal)

    def _assemble(self, fragment: Json) -> None:
        function = fragment.get("function") or {}
        call = self._call_of(fragment.get("id") or "", fragment.get("index"), bool(function.get("name")))
        call.name = call.name or function.get("name") or ""
        arguments = function.get("arguments") or ""
        call.arguments.append(arguments if isinstance(arguments, str) else json.dumps(arguments))
        call.extra_content |= fragment.get("extra_content") or {}

    def _call_of(self, id: str, index: int | None, named: bool) -> PartialCall:
        """Either of id and index may be missing, or the same for every call."""
        for call in reversed(self._calls):
            if id in ("", call.id) and index in (None, call.index):
                if id or not (named and call.name and _is_json("".join(call.arguments))):
                    return call
                break  # With no id to go by, a name after whole arguments begins another call.
        if id or named or not self._calls:
            self._calls.append(PartialCall(id, index))
        return self._calls[-1]

    def finish(self) -> ModelReply:
        if self.ending in ("error", "insufficient_system_resource"):
            raise Failure(Cause.UNAVAILABLE, self.ending)
        native: Json = {name: "".join(pieces) for name, pieces in self._reasoning.items()}
        if self._details:
            native["reasoning_details"] = [*self._details.values()]
        if any(call.extra_content for call in self._calls):
            native["extra_content"] = [call.extra_content for call in self._calls]
        return self.reply(
            [(call.id, call.name, "".join(call.arguments)) for call in self._calls], native or None
        )


class ChatModel(RemoteModel):
    path = "chat/completions"
    draft = ChatDraft

    def body(self, request: Request) -> Json:
        """Gemini refuses fields that it does not know, so only OpenAI and Azure get more than the minimum."""
        messages = [self._message(entry, request) for entry in replayed(request, self.source)]
        body: Json = {
            "messages": [{"role": "system", "content": request.instructions}, *messages],
            "stream_options": {"include_usage": True},
        }
        if request.tools:
            function = strict_function if self.endpoint.hosted else loose_function
            body["tools"] = [{"type": "function", "function": function(spec)} for spec in request.tools]
            if not request.may_call:
                body["tool_choice"] = "none"
        if self.endpoint.reasoning_effort:
            body["reasoning_effort"] = self.endpoint.reasoning_effort
        if self.endpoint.hosted:
            body["prompt_cache_key"] = cache_key(request)
        return body

    def _message(self, entry: UserText | ModelReply | ToolResult, request: Request) -> Json:
        match entry:
            case UserText():
                images = [
                    {"type": "image_url", "image_url": {"url": url}} for url in image_urls(entry, request)
                ]
                content = [{"type": "text", "text": entry.text}, *images] if images else entry.text
                return {"role": "user", "content": content}
            case ToolResult():
                return {"role": "tool", "tool_call_id": entry.call_id, "content": entry.text}
            case ModelReply():
                return self._assistant(entry)

    def _assistant(self, reply: ModelReply) -> Json:
        message: Json = {"role": "assistant", "content": reply.text} | cast(Json, reply.native or {})
        calls: list[Json] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            for call in reply.calls
        ]
        # Gemini and DeepSeek insist on reasoning even where another model wrote the reply.
        signatures = message.pop(
            "extra_content", [FOREIGN_SIGNATURE] if "gemini" in self.name.lower() else []
        )
        for call, signature in zip(calls, signatures, strict=False):
            if signature:
                call["extra_content"] = signature
        if "deepseek" in self.source.lower() and "reasoning" not in message:
            message.setdefault("reasoning_content", "")
        return message | {"tool_calls": calls} if calls else message


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except ValueError:
        return False
    return True
