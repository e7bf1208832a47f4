"""The one layer that tries again: the same request, then a plainer one, then the next model."""

import asyncio
import logging
import random
import time
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field, replace

from bot.agent.items import ModelReply
from bot.agent.model import DraftDiscarded, Model, ModelError, ModelEvent, Request, UserText
from bot.models.errors import Cause, Failure

DELAYS_S = (0.25, 1, 3, 8)
MAX_RETRY_AFTER_S = 60
MAX_AT_ONCE = 4
REST_S = 120  # A model that is down goes last this long, or every step would wait through its retries.
PASSING = {Cause.RATE_LIMITED, Cause.UNAVAILABLE, Cause.UNREACHABLE, Cause.BROKEN, Cause.STALLED}
UNSEEN = "\n[The images attached here could not be shown to you. Say so if they matter.]"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Fallback:
    models: Sequence[tuple[str, Model]]  # With their names, in order of preference.
    delays_s: Sequence[float] = DELAYS_S
    _resting_until: dict[int, float] = field(default_factory=dict)

    async def stream(self, request: Request) -> AsyncGenerator[ModelEvent, None]:
        causes = {}
        for index in sorted(range(len(self.models)), key=self._is_resting):
            name, model = self.models[index]
            attempts = Attempts(request, list(self.delays_s))
            while True:
                event = None
                try:
                    async with aclosing(model.stream(attempts.request)) as events:
                        async for event in events:
                            yield event
                    return
                except Failure as failure:
                    log.warning("model %s failed: %s %s", name, failure.cause.name.lower(), failure.detail)
                    cause, delay_s = failure.cause, attempts.next_delay_s(failure)
                if event:
                    yield DraftDiscarded()
                if delay_s is None:
                    break
                await asyncio.sleep(delay_s)
            causes[index] = cause
            if cause in PASSING:
                self._resting_until[index] = time.monotonic() + REST_S
        also = " No fallback model could answer either." if len(causes) > 1 else ""
        raise ModelError(causes[0].value + also)

    def _is_resting(self, index: int) -> bool:
        return self._resting_until.get(index, 0) > time.monotonic()


@dataclass
class Attempts:
    """What is left to try on one model."""

    request: Request
    delays_s: list[float]
    at_once: int = 0
    stalled: bool = False

    def next_delay_s(self, failure: Failure) -> float | None:
        """How long to wait before sending `request`, which this may change. None to give up."""
        if failure.at_once and self.at_once < MAX_AT_ONCE:
            self.at_once += 1
            return 0
        if plainer := _plainer(self.request, failure):
            self.request = plainer
            return 0
        if failure.cause is Cause.STALLED:
            if self.stalled:  # Each stall has already cost the reader minutes.
                return None
            self.stalled = True
        if failure.cause not in PASSING or not self.delays_s or failure.retry_after_s > MAX_RETRY_AFTER_S:
            return None
        return max(self.delays_s.pop(0) * random.uniform(0.75, 1.25), failure.retry_after_s)


def _plainer(request: Request, failure: Failure) -> Request | None:
    """Sealed reasoning or an image that a provider refuses would otherwise break the thread for good."""
    rejected = failure.cause is Cause.REJECTED
    if request.images and failure.blames_images:
        return _without_images(request)
    if rejected and any(isinstance(entry, ModelReply) and entry.source for entry in request.history):
        return _without_native(request)
    return _without_images(request) if rejected and request.images else None


def _without_native(request: Request) -> Request:
    history = [
        entry.model_copy(update={"source": ""}) if isinstance(entry, ModelReply) else entry
        for entry in request.history
    ]
    return replace(request, history=history)


def _without_images(request: Request) -> Request:
    history = [
        UserText(entry.text + UNSEEN) if isinstance(entry, UserText) and entry.images else entry
        for entry in request.history
    ]
    return replace(request, history=history, images={})
