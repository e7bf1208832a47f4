"""Counts every model request, and refuses one past a daily limit, in the middle of a turn too."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

from bot import metrics
from bot.agent.items import ModelReply, Origin, Usage, now
from bot.agent.model import Model, ModelError, ModelEvent, Request
from bot.config import Settings
from bot.store.usage import Ledger


@dataclass(frozen=True)
class Metered:
    model: Model
    ledger: Ledger
    settings: Settings

    async def stream(self, request: Request) -> AsyncGenerator[ModelEvent, None]:
        await self._check(request.origin)
        async with aclosing(self.model.stream(request)) as events:
            async for event in events:
                if isinstance(event, ModelReply):
                    usage = event.usage if event.usage.input_tokens else _estimate(request, event)
                    await self.ledger.record(request.origin, event.model, usage)
                    for kind, count in usage:
                        metrics.TOKENS.labels(event.model, kind).inc(count)
                yield event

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


def _estimate(request: Request, reply: ModelReply) -> Usage:
    """Some servers report no usage, and a runaway must be stopped on those too."""
    read = len(request.instructions) + sum(len(entry.text) for entry in request.history)
    return Usage(input_tokens=read // 4, output_tokens=len(reply.text) // 4)
