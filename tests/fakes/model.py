"""A loopback model server for both protocols. It refuses what the real services refuse."""

import asyncio
import itertools
import json
import re
import time
from collections import deque
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

from aiohttp import web

from tests.fakes.model_limits import answered, faults, parts

HANG_UP_POLL_S = 0.01
serial = itertools.count(1)


@dataclass
class Reply:
    text: str | list[str] = ""  # A string is streamed word by word.
    calls: list[tuple[str, dict | str]] = field(default_factory=list)  # Name and arguments.
    thinking: str = ""
    tokens_per_s: float | None = None
    first_token_s: float = 0
    fault: str | int | None = None  # Halfway: "drop", "stall" or "end" (cleanly). Or an HTTP status.
    error: object = None  # With a status: the body's `error`.
    headers: dict[str, str] = field(default_factory=dict)
    hold: asyncio.Event | None = None  # Pauses the stream halfway until set.
    usage: tuple[int, int] | None = None  # Tokens in and out.
    raw: bytes | list[dict] | None = None  # A whole body, or its events, in place of text and calls.

    @property
    def tokens(self):
        return re.findall(r"\s*\S+|\s+", self.text) if isinstance(self.text, str) else self.text


def says(text, **options):
    return Reply(text, **options)


def calls(name, /, **arguments):
    return Reply(calls=[(name, arguments)])


def together(*replies, **options):
    """Several calls in one reply: `together(calls("a"), calls("b"))`."""
    return Reply(calls=[call for reply in replies for call in reply.calls], **options)


def fails(status, message="Provider's own words.", headers=None, **error):
    return Reply(fault=status, error={"message": message, **error}, headers=headers or {})


@dataclass
class Asked:
    """A request, whichever protocol it came in."""

    body: dict
    headers: dict[str, str]
    peer: tuple
    at: float = field(default_factory=time.monotonic)
    ended_at: float | None = None

    @property
    def entries(self):
        return self.body["input" if "input" in self.body else "messages"]

    @property
    def model(self):
        return self.body["model"]

    @property
    def instructions(self):
        return self.body.get("instructions") or "".join(self._texts("system"))

    @property
    def user_texts(self):
        return self._texts("user")

    @property
    def assistant_texts(self):
        return [text for text in self._texts("assistant") if text]

    @property
    def results(self):
        return [entry.get("output", entry.get("content")) for entry in self.entries if answered(entry)]

    @property
    def awaits_answer_to_results(self):
        return bool(answered(self.entries[-1]))

    @property
    def functions(self):
        return [
            tool.get("function", tool) for tool in self.body.get("tools", []) if tool["type"] == "function"
        ]

    @property
    def tool_names(self):
        return [function["name"] for function in self.functions]

    @property
    def images(self):
        """As data URLs."""
        urls = [part["image_url"] for entry in self.entries for part in parts(entry) if "image_url" in part]
        return [url if isinstance(url, str) else url["url"] for url in urls]

    def _texts(self, role):
        entries = (entry for entry in self.entries if entry.get("role") == role)
        return ["".join(part.get("text", "") for part in parts(entry)) for entry in entries]


class FakeModel:
    def __init__(self, respond=None, *, context_tokens=None):
        self.respond = respond or (lambda asked: says("OK."))
        self.context_tokens = context_tokens  # At four bytes of the request each.
        self.requests: list[Asked] = []
        self.rejected: list[str] = []
        self.hang_ups: list[float] = []
        self.url = ""
        self._script = deque()

    def script(self, *replies):
        self._script.extend(replies)

    def routes(self):
        return [web.post("/v1/responses", self._handle), web.post("/v1/chat/completions", self._handle)]

    @asynccontextmanager
    async def serve(self, port=0):
        """Run on a port of its own. `url` is then the base URL."""
        app = web.Application(client_max_size=2**26)
        app.add_routes(self.routes())
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.05)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", port, backlog=1024).start()
        self.url = f"http://127.0.0.1:{runner.addresses[0][1]}/v1"
        try:
            yield self
        finally:
            await runner.cleanup()

    async def _handle(self, request):
        data = await request.read()
        asked = Asked(json.loads(data), dict(request.headers), request.get_extra_info("peername"))
        self.requests.append(asked)
        try:
            if fault := next(faults(asked), None):
                self.rejected.append(fault)
                reply = fails(400, fault, type="invalid_request_error")
            elif self.context_tokens and len(data) // 4 > self.context_tokens:
                reply = fails(400, type="invalid_request_error", code="context_length_exceeded")
            else:
                reply = self._script.popleft() if self._script else self.respond(asked)
            if isinstance(reply.fault, int):
                error = reply.error or {"message": "Provider's own words."}
                return web.json_response({"error": error}, status=reply.fault, headers=reply.headers)
            wire = _responses_wire if "input" in asked.body else _chat_wire
            usage = reply.usage or (len(data) // 4, len(reply.tokens) + 10 * len(reply.calls))
            return await self._stream(request, reply, *wire(reply, usage))
        finally:
            asked.ended_at = time.monotonic()

    async def _stream(self, request, reply, opening, tokens, closing):
        if reply.raw is not None:
            opening, closing = b"", reply.raw if isinstance(reply.raw, bytes) else _sse(*reply.raw)
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream", **reply.headers})
        half = (len(tokens) + 1) // 2
        try:
            await response.prepare(request)
            await asyncio.sleep(reply.first_token_s)
            await response.write(opening)
            await _pace(response, tokens[:half], reply.tokens_per_s)
            if reply.hold or reply.fault == "stall":
                await _wait(request, reply.hold or asyncio.Event())
            if reply.fault == "drop":
                request.transport.close()
            elif not reply.fault:
                await _pace(response, tokens[half:], reply.tokens_per_s)
                await response.write_eof(closing)
        except ConnectionError:
            self.hang_ups.append(time.monotonic())
        except asyncio.CancelledError:  # How a server with `handler_cancellation` reports it.
            self.hang_ups.append(time.monotonic())
            raise
        return response


async def _pace(response, tokens, tokens_per_s):
    if not tokens_per_s:
        await response.write(b"".join(tokens))
        return
    start = time.monotonic()
    for count, token in enumerate(tokens, 1):
        await response.write(token)
        await asyncio.sleep(start + count / tokens_per_s - time.monotonic())


async def _wait(request, event):
    while not event.is_set():
        if request.transport is None or request.transport.is_closing():
            raise ConnectionResetError
        with suppress(TimeoutError):
            await asyncio.wait_for(event.wait(), HANG_UP_POLL_S)


def _sse(*events):
    return b"".join(b"data: %s\n\n" % json.dumps(event).encode() for event in events)


def _each(event, tokens):
    """The event once for each token, put in place of its "@"."""
    before, after = _sse(event).split(b'"@"')
    return [before + json.dumps(token).encode() + after for token in tokens]


def _wire_calls(reply):
    for name, arguments in reply.calls:
        yield f"call_{next(serial)}", name, arguments if isinstance(arguments, str) else json.dumps(arguments)


def _responses_wire(reply, usage):
    def done(*items):
        return [{"type": "response.output_item.done", "item": item} for item in items]

    opening, thoughts, items = [{"type": "response.created", "response": {"status": "in_progress"}}], [], []
    if reply.thinking:
        summary = [{"type": "summary_text", "text": reply.thinking}]
        thoughts = [
            {"type": "reasoning", "id": f"rs_{next(serial)}", "summary": summary, "encrypted_content": "x"}
        ]
        opening += [
            {"type": "response.reasoning_summary_text.delta", "summary_index": 0, "delta": reply.thinking}
        ]
        opening += done(*thoughts)
    # The first item's id names the reasoning item that must be replayed before it.
    bond = f"_after_{thoughts[0]['id']}" if thoughts else ""
    message = {"type": "message", "id": f"msg_{next(serial)}{bond}", "role": "assistant", "content": []}
    if reply.text:
        opening += [{"type": "response.output_item.added", "item": message}]
        part = {"type": "output_text", "text": "".join(reply.tokens), "annotations": []}
        items += [message | {"content": [part], "status": "completed"}]
    for id, name, arguments in _wire_calls(reply):
        items += [
            {"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": name, "arguments": arguments}
        ]
    if items and not reply.text:
        items[0]["id"] += bond
    delta = {"type": "response.output_text.delta", "item_id": message["id"], "content_index": 0, "delta": "@"}
    counts = {
        "input_tokens": usage[0],
        "output_tokens": usage[1],
        "input_tokens_details": {"cached_tokens": 0},
    }
    response = {"status": "completed", "output": thoughts + items, "usage": counts}
    closing = _sse(*done(*items), {"type": "response.completed", "response": response})
    return _sse(*opening), _each(delta, reply.tokens), closing


def chunk(finish_reason=None, **delta):
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    return {"id": "chatcmpl-1", "object": "chat.completion.chunk", "choices": [choice]}


def _chat_wire(reply, usage):
    opening = [
        chunk(role="assistant"),
        *([chunk(reasoning_content=reply.thinking)] if reply.thinking else []),
    ]
    closing = []
    for index, (id, name, arguments) in enumerate(_wire_calls(reply)):
        first = {"index": index, "id": id, "type": "function", "function": {"name": name, "arguments": ""}}
        rest = [
            {"index": index, "function": {"arguments": piece}} for piece in (arguments[:5], arguments[5:])
        ]
        closing += [chunk(tool_calls=[fragment]) for fragment in (first, *rest)]
    closing += [chunk("tool_calls" if reply.calls else "stop")]
    closing += [{"choices": [], "usage": {"prompt_tokens": usage[0], "completion_tokens": usage[1]}}]
    return _sse(*opening), _each(chunk(content="@"), reply.tokens), _sse(*closing) + b"data: [DONE]\n\n"
