"""Runs tool calls. Each gets exactly one result, and one that is unsafe to repeat never runs twice."""

import asyncio
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from bot.agent.items import Origin, ToolCall, ToolResult
from bot.agent.text import clean
from bot.agent.tool import CallContext, Tool, ToolError, execute, failure, unknown_tool
from bot.logs import Redactor, log_context
from bot.store.conversations import Conversations
from bot.store.entries import Progress

PROGRESS_EVERY_S = 1.0
PROGRESS_CHARS = 1000
CUT_OFF = "The worker died during this call. It may or may not have taken effect, and was not rerun."


@dataclass(frozen=True)
class Calls:
    conversations: Conversations
    tools: Callable[[], Mapping[str, Tool]]
    redact: Redactor
    _running: WeakValueDictionary[str, asyncio.Lock] = field(default_factory=WeakValueDictionary)

    async def run(self, call_json: str, origin_json: str) -> None:
        call, origin = ToolCall.model_validate_json(call_json), Origin.model_validate_json(origin_json)
        log_context.set({"conversation": str(origin.conversation), "call": call.id})
        # After an outage, the queue can hand a worker a call that it is still running.
        async with self._running.setdefault(call.id, asyncio.Lock()):
            stage = await self.conversations.begin_call(origin.conversation, call.id)
            if stage == "over":
                return
            if not (tool := self.tools().get(call.name)):
                result = unknown_tool(call)
            elif stage == "started" and not tool.repeatable:
                result = failure(call, ToolError(CUT_OFF, type="unknown"), "unknown")
            else:
                result = await self._execute(tool, call, origin)
            await self.conversations.submit(origin.conversation, result, key=f"result:{call.id}")

    async def _execute(self, tool: Tool, call: ToolCall, origin: Origin) -> ToolResult:
        latest = ""

        def note(text: str) -> None:
            nonlocal latest
            latest = text

        async def report() -> None:
            reported = ""
            while True:
                await asyncio.sleep(PROGRESS_EVERY_S)
                if latest != reported:
                    reported = latest
                    progress = Progress(call_id=call.id, text=clean(self.redact(latest)[-PROGRESS_CHARS:]))
                    await self.conversations.submit(origin.conversation, progress)

        began = time.monotonic()
        reporter = asyncio.create_task(report())
        try:
            result = await execute(tool, call, CallContext(call.id, origin, note))
        finally:
            reporter.cancel()
        safe = {"text": self.redact(result.text), "notice": self.redact(clean(result.notice))}
        return result.model_copy(update=safe | {"duration_s": round(time.monotonic() - began, 3)})
