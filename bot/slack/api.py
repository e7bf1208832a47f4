"""The Web API, within limits that all processes share. Errors are named for what the caller can do next."""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from aiohttp import ClientError
from slack_sdk.errors import SlackApiError, SlackRequestError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from bot import metrics
from bot.slack.methods import METHODS
from bot.store.budgets import Budgets, Limit

Json = dict[str, Any]

WINDOW_S = 61  # Slack starts counting a call a little later than we do.
POSTS_PER_CHANNEL, CHANNEL_WINDOW_S = 3, 3.1  # One a second, with a short burst.
PAGE_SIZE = 200
RATE_ERRORS = {"ratelimited", "rate_limited", "message_limit_exceeded"}
PASSING_ERRORS = {"internal_error", "fatal_error", "service_unavailable", "request_timeout"}
TOKEN_ERRORS = {"invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive"}
NO_PREVIEWS = {"unfurl_links": False, "unfurl_media": False}

log = logging.getLogger(__name__)


class SlackError(Exception):
    pass


class Throttled(SlackError):
    """Nothing happened. Try again after `wait_s`."""

    def __init__(self, wait_s: float) -> None:
        super().__init__("rate limited")
        self.wait_s = wait_s


class Refused(SlackError):
    """Nothing happened, and sending the same again will not help."""

    def __init__(self, code: str) -> None:
        super().__init__(code)
        self.code = code
        self.bad_token = code in TOKEN_ERRORS  # Says nothing about the call, and an operator can mend it.


class Unanswered(SlackError):
    """The call may or may not have taken effect."""


class Api:
    def __init__(self, client: AsyncWebClient, budgets: Budgets, rate_factor: float) -> None:
        self.client, self.budgets, self._factor = client, budgets, rate_factor

    def limit(self, method: str) -> Limit:
        return Limit(method, max(1, int(METHODS[method].per_minute * self._factor)), WINDOW_S)

    async def attempt(
        self,
        method: str,
        *,
        holder: str = "",
        guard: Callable[[], Awaitable[None]] | None = None,
        **arguments: Any,
    ) -> AsyncSlackResponse:
        """Call once. `holder` claims a reserved slot, and `guard` runs last thing before the request."""
        limits = [self.limit(method)]
        if method == "chat.postMessage":
            calls = max(1, int(POSTS_PER_CHANNEL * self._factor))
            limits.insert(0, Limit(f"{method}:{arguments['channel']}", calls, CHANNEL_WINDOW_S))
            arguments |= NO_PREVIEWS
        for limit in limits:
            if wait_s := await self.budgets.take(limit, holder=holder):
                raise Throttled(wait_s)
        if guard:
            await guard()
        try:
            response: AsyncSlackResponse = await getattr(self.client, method.replace(".", "_"))(**arguments)
        except (SlackApiError, SlackRequestError, ClientError, TimeoutError) as cause:
            error = _translate(cause)
            log.info("%s: %s", method, error)
            if isinstance(error, Throttled):
                metrics.RATE_LIMITED.labels(method).inc()
                # Slack does not say which limit was met, but a channel's is over within seconds.
                await self.budgets.pause(limits[0 if error.wait_s <= CHANNEL_WINDOW_S else -1], error.wait_s)
            raise error from None
        return response

    async def call(self, method: str, *, patience_s: float = 70, **arguments: Any) -> AsyncSlackResponse:
        """Wait for the budget and try again, as far as is safe and `patience_s` allows."""
        deadline, backoff_s = time.monotonic() + patience_s, 0.25
        while True:
            try:
                return await self.attempt(method, **arguments)
            except (Throttled, Unanswered) as error:
                wait_s = error.wait_s if isinstance(error, Throttled) else backoff_s
                unsafe = isinstance(error, Unanswered) and not METHODS[method].repeatable
                if unsafe or time.monotonic() + wait_s > deadline:
                    raise
            backoff_s = min(2 * backoff_s, 8)
            await asyncio.sleep(wait_s)

    async def pages(self, method: str, field: str, **arguments: Any) -> AsyncGenerator[list[Any], None]:
        cursor = None
        while True:
            response = await self.call(method, cursor=cursor, **{"limit": PAGE_SIZE, **arguments})
            yield response.get(field) or []
            if not (cursor := (response.get("response_metadata") or {}).get("next_cursor")):
                return

    async def tell_privately(self, user: str, channel: str, thread: str | None, text: str) -> None:
        """A note that only one person sees. Nothing depends on its arriving."""
        with suppress(SlackError):
            await self.attempt("chat.postEphemeral", user=user, channel=channel, thread_ts=thread, text=text)


def time_of(ts: str) -> datetime:
    return datetime.fromtimestamp(float(ts), UTC)


def _translate(error: Exception) -> SlackError:
    response = error.response if isinstance(error, SlackApiError) else None
    if not isinstance(response, AsyncSlackResponse):
        return Unanswered(type(error).__name__)
    code = str(response.data.get("error", "")) if isinstance(response.data, dict) else ""
    if response.status_code == 429 or code in RATE_ERRORS:
        retry_after = str(response.headers.get("Retry-After", ""))
        return Throttled(max(1, int(retry_after)) if retry_after.isdigit() else 5)
    if not code or code in PASSING_ERRORS:
        return Unanswered(code or f"HTTP {response.status_code}")
    return Refused(code)
