"""Counts every model request, and refuses one past a daily limit, in the middle of a turn too."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

from bot import metrics
from bot.agent.items import ModelReply, Origin, Usage, now
from bot.agent.model import DraftDiscarded, Model, ModelError, ModelEvent, Request
from bot.config import Settings
from bot.store.usage import Ledger

UNFINISHED = "(unfinished)"  # In place of the model's name, which comes only with a whole reply.
CHARS_PER_TOKEN = 4


@dataclass(frozen=True)
class Metered:
    model: Model
    ledger: Ledger
    settings: Settings

    async def stream(self, request: Request) -> AsyncGenerator[ModelEvent, None]:
        await self._check(request.origin)
        written: int | None = None  # Characters of an attempt that has not been paid for, if there is one.
        try:
            async with aclosing(self.model.stream(request)) as events:
                async for event in events:
                    unpaid, written = written or 0, None
                    if isinstance(event, ModelReply):
                        await self._record(request, event.model, _usage(request, event))
                    elif isinstance(event, DraftDiscarded):
                        await self._record(request, UNFINISHED, _estimate(request, unpaid))
                    else:
                        written = unpaid + len(event.text)
                    yield event
        except asyncio.CancelledError:
            written = written or 0  # A request that is stopped before its first word has been read too.
            raise
        finally:
            if written is not None:
                await self._record(request, UNFINISHED, _estimate(request, written))

    async def _record(self, request: Request, model: str, usage: Usage) -> None:
        await self.ledger.record(request.origin, model, usage)
        for kind, count in usage:
            metrics.TOKENS.labels(model, kind).inc(count)

    async def _check(self, origin: Origin) -> None:
        spent, settings = await self.ledger.spent_today(origin), self.settings
        for whose, used, limit in (
            ("Your", spent.person, settings.daily_tokens_per_person),
            ("This channel's", spent.channel, settings.daily_tokens_per_channel),
            ("The workspace's", spent.overall, settings.daily_tokens),
        ):
            if used >= limit:
                midnight = datetime.combine(now().date() + timedelta(1), time(), UTC)
                reset = midnight.astimezone(ZoneInfo(origin.asker.timezone))
                raise ModelError(
                    f"{whose} daily limit of {limit:,} tokens is used up. "
                    f"It resets on {reset:%A at %H:%M} ({reset.tzinfo})."
                )


def _usage(request: Request, reply: ModelReply) -> Usage:
    """Some servers report none, and a runaway must be stopped on those too."""
    written = len(reply.text) + sum(len(call.arguments) for call in reply.calls)
    return reply.usage if reply.usage.input_tokens else _estimate(request, written)


def _estimate(request: Request, written: int) -> Usage:
    read = len(request.instructions) + sum(len(entry.text) for entry in request.history)
    return Usage(input_tokens=read // CHARS_PER_TOKEN, output_tokens=written // CHARS_PER_TOKEN)
