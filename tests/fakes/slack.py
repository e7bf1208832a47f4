"""A loopback Slack: the workspace behind a Web API with its limits, events over Socket Mode, and faults."""

import asyncio
import json
import math
import random
from collections import Counter, defaultdict, deque
from contextlib import asynccontextmanager, suppress
from uuid import uuid4

from aiohttp import web

from tests.fakes.slack_limits import Rates, Refusal, nodes
from tests.fakes.slack_workspace import BOT, TEAM, Workspace

BOT_TOKEN, APP_TOKEN = "xoxb-test-token", "xapp-test-token"
LOST, RATE_LIMITED = "lost", "ratelimited"  # Faults. LOST: the call takes effect, but gets no answer.


class FakeSlack(Workspace):
    def __init__(self, *, rate_factor=1, latency_s=0):
        super().__init__()
        self.rate_factor = rate_factor
        self.latency_s = latency_s  # Of a call, half each way.
        self.retry_after_s = 1  # Of a RATE_LIMITED fault. Until then, the method stays closed.
        self.scopes = []  # As auth.test reports them.
        self.calls = []  # Method and arguments.
        self.refusals = Counter()
        self.fault = lambda method, arguments: None  # May return a fault, or any error code.
        self.unacknowledged = {}  # Envelopes by id.
        self.sockets = []
        self.deaf = set()  # Sockets that stay open, but carry nothing.
        self._rates = Rates(rate_factor)
        self._faults = defaultdict(deque)
        self._sending = set()

    @asynccontextmanager
    async def serve(self):
        app = web.Application(client_max_size=2**26)
        app.router.add_route("*", "/api/{method}", self._call)
        app.router.add_route("*", "/files/{id}", self._transfer)
        app.router.add_get("/socket", self._listen)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.05)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
        self.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        try:
            yield self
        finally:
            await runner.cleanup()

    def fail(self, method, *faults):
        """The next calls of this method meet these faults. None lets one through."""
        self._faults[method].extend(faults)

    def count(self, method):
        return sum(called == method for called, _ in self.calls)

    async def say(self, text, **options):
        message = self.add(text, **options)
        await self.announce(message)
        return message

    async def announce(self, message):
        """Send a message's events. A mention in a channel has two, in either order."""
        events = [self.event_of(message)]
        if f"<@{BOT}>" in message.data["text"] and not message.channel.startswith("D"):
            mention = {k: v for k, v in events[0].items() if k not in ("subtype", "channel_type")}
            events.insert(random.randrange(2), mention | {"type": "app_mention"})
        for event in events:
            await self.send_event(event)

    async def edit(self, message, text, **fields):
        before = message.data
        message.data = before | {"text": text, "edited": {"ts": self.next_ts()}} | fields
        await self.send_event(self._change(message, "message_changed", before, message=message.data))

    async def delete(self, message):
        self.remove(message)
        await self.send_event(self._change(message, "message_deleted", message.data, deleted_ts=message.ts))

    async def click(self, message, label, *, user="U0ANN"):
        """`label` is a button's, or the action itself."""
        action = message.buttons[label] if isinstance(label, str) else label
        await self.interact(user, action, channel={"id": message.channel}, message=message.data)

    async def click_at_home(self, user, index=0):
        buttons = [node for node in nodes(self.homes[user]) if node.get("type") == "button"]
        await self.interact(user, buttons[index], view=self.homes[user])

    async def interact(self, user, action, **where):
        actions = [action | {"block_id": "b", "action_ts": self.next_ts()}]
        who = {"team": {"id": TEAM}, "user": {"id": user, "team_id": TEAM}}
        await self._send("interactive", {"type": "block_actions", "actions": actions, **who, **where})

    def event_of(self, message):
        kind = "im" if message.channel.startswith("D") else "channel"
        return message.data | {"channel": message.channel, "channel_type": kind, "event_ts": message.ts}

    def payload_of(self, event):
        return {"type": "event_callback", "team_id": TEAM, "event_id": uuid4().hex, "event": event}

    async def send_event(self, event):
        await self._send("events_api", self.payload_of(event))

    async def retry(self):
        """Send again each event that was not acknowledged. Clicks are never sent again."""
        envelopes, self.unacknowledged = self.unacknowledged, {}
        for envelope in envelopes.values():
            if envelope["type"] == "events_api":
                await self._send("events_api", envelope["payload"])

    def written(self, message, before):
        super().written(message, before)
        echo = self._change(message, "message_changed", before, message=message.data)
        sending = asyncio.create_task(self.send_event(echo if before else self.event_of(message)))
        self._sending.add(sending)
        sending.add_done_callback(self._sending.discard)

    def apps_connections_open(self, **_):
        return {"url": f"ws{self.url.removeprefix('http')}/socket"}

    def _change(self, changed, subtype, before, **fields):
        where = {"channel": changed.channel, "ts": self.next_ts()}
        return {"type": "message", "subtype": subtype, "previous_message": before, **where, **fields}

    async def _send(self, kind, payload):
        envelope = {"type": kind, "envelope_id": uuid4().hex, "payload": payload}
        self.unacknowledged[envelope["envelope_id"]] = envelope
        if self.sockets and (socket := random.choice(self.sockets)) not in self.deaf:
            with suppress(ConnectionError):
                await socket.send_json(envelope)

    async def _listen(self, request):
        socket = web.WebSocketResponse(autoping=False)
        await socket.prepare(request)
        await socket.send_json({"type": "hello"})
        self.sockets.append(socket)
        try:
            async for frame in socket:
                if frame.type == web.WSMsgType.TEXT:
                    self.unacknowledged.pop(frame.json()["envelope_id"], None)
                elif frame.type == web.WSMsgType.PING and socket not in self.deaf:
                    with suppress(ConnectionError):
                        await socket.pong(frame.data)
        finally:
            self.sockets.remove(socket)
        return socket

    async def _transfer(self, request):
        about, content = self.files[request.match_info["id"]]
        if request.method == "POST":
            self.files[about["id"]] = about, await request.read()
            return web.Response(text="OK")
        allowed = not self.scopes or "files:read" in self.scopes
        if not allowed or request.headers.get("Authorization") != f"Bearer {BOT_TOKEN}":
            return web.Response(text="<!DOCTYPE html><title>Sign in</title>", content_type="text/html")
        return web.Response(
            body=content, content_type=about["mimetype"], headers={"Content-Disposition": "attachment"}
        )

    async def _call(self, request):
        method, arguments = request.match_info["method"], dict(request.query)
        is_json = request.content_type == "application/json" and request.can_read_body
        arguments |= await request.json() if is_json else await request.post()
        if isinstance(arguments.get("files"), str):
            arguments["files"] = json.loads(arguments["files"])
        await asyncio.sleep(self.latency_s / 2)
        self.calls.append((method, arguments))
        fault = self._faults[method].popleft() if self._faults[method] else self.fault(method, arguments)
        token = APP_TOKEN if method == "apps.connections.open" else BOT_TOKEN
        if request.headers.get("Authorization") != f"Bearer {token}":
            fault = "invalid_auth"
        response = self._respond(method, arguments, fault)
        await asyncio.sleep(self.latency_s / 2)
        if fault == LOST and request.transport:
            request.transport.abort()
        return response

    def _respond(self, method, arguments, fault):
        if (
            wait_s := self.retry_after_s
            if fault == RATE_LIMITED
            else self._rates.wait_s(method, arguments.get("channel"))
        ):
            if fault == RATE_LIMITED:
                self._rates.close(method, wait_s)
            self.refusals[RATE_LIMITED] += 1
            headers = {"Retry-After": str(math.ceil(wait_s))}
            return web.json_response({"ok": False, "error": RATE_LIMITED}, status=429, headers=headers)
        try:
            if fault not in (None, LOST):
                raise Refusal(fault)
            answer = {"ok": True, **(getattr(self, method.replace(".", "_"))(**arguments) or {})}
        except Refusal as refusal:
            self.refusals[str(refusal)] += 1
            answer = {"ok": False, "error": str(refusal)}
        return web.json_response(answer, headers={"x-oauth-scopes": ",".join(self.scopes)})
