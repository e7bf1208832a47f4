"""Name a failure by what can be done about it. A provider's words may echo secrets, so they stop here."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from enum import Enum

import aiohttp
import openai

from bot.agent.model import ContextOverflow


class Cause(Enum):
    """The values are said in the thread."""

    NO_CREDIT = "The account with the model's provider is out of credit. An admin needs to top it up."
    BAD_KEY = "The model's provider did not accept my API key. An admin needs to check it."
    UNKNOWN_MODEL = (
        "The provider does not know the model I ask for. An admin needs to check its name and URL."
    )
    FILTERED = "The model's provider blocked this with its content filter."
    REJECTED = "The model's provider refused the request. If that goes on, an admin should see my logs."
    RATE_LIMITED = "The model's provider is limiting my requests. Please ask again in a minute."
    UNAVAILABLE = "The model's provider is having trouble. Please ask again in a few minutes."
    UNREACHABLE = "I could not reach the model's provider. Please ask again in a few minutes."
    BROKEN = "The model's answer kept breaking off. Please ask again."
    STALLED = "The model stopped responding. Please ask again."


@dataclass(eq=False)
class Failure(Exception):
    cause: Cause
    detail: str = ""  # Safe to log.
    retry_after_s: float = 0
    at_once: bool = False  # What went wrong is already put right.
    parameter: str = ""  # The part of the request that the provider blames.
    blames_images: bool = False


OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size|maximum context length|prompt is too long"
    r"|exceeds the context window|exceeds the maximum number of tokens|maximum model length"
)
NO_CREDIT = re.compile(
    r"insufficient_quota|billing_not_active|credit.balance|(spend|usage)_limit_exceeded|insufficient balance"
)
BAD_KEY = re.compile(r"invalid_api_key|authentication_error|api key not valid|valid api key")
UNKNOWN_MODEL = re.compile(r"model_not_found|deploymentnotfound|model not exist|not a valid model")
FILTERED = re.compile(r"content_filter|content_policy|invalid_prompt")
IMAGES = re.compile(r"image|\bvision|multi-?modal")


def classify(error: Exception) -> Failure | ContextOverflow:
    if isinstance(error, openai.APIStatusError):
        return reported(error.body, error.status_code, error.response.headers)
    if isinstance(error, openai.APIConnectionError):
        return _lost(error)
    if isinstance(error, openai.APIError):
        return reported(error.body)
    return Failure(Cause.BROKEN, type(error).__name__)


def reported(
    body: object, status: int = 0, headers: Mapping[str, str] | None = None
) -> Failure | ContextOverflow:
    """An error that a provider sent, with an HTTP status or within a stream."""
    if isinstance(body, list) and body:  # Gemini
        body = body[0]
    if isinstance(body, dict) and isinstance(body.get("error"), dict):
        body = body["error"]
    fields = body if isinstance(body, dict) else {}
    if not status and isinstance(fields.get("code"), int):
        status = fields["code"]
    words = str(body)[:4000].lower()
    if OVERFLOW.search(words):
        return ContextOverflow()
    labels = (str(label) for label in (status, fields.get("type"), fields.get("code")) if label)
    return Failure(
        _cause(status, words),
        " ".join(label for label in labels if re.fullmatch(r"\d{3}|[a-z_]{1,50}", label)),
        _retry_after_s(headers or {}),
        parameter=str(fields.get("param") or ""),
        blames_images=status != 429 and bool(IMAGES.search(words)),
    )


def _cause(status: int, words: str) -> Cause:
    if status == 402 or NO_CREDIT.search(words):
        return Cause.NO_CREDIT
    if status == 404 or UNKNOWN_MODEL.search(words):
        return Cause.UNKNOWN_MODEL
    if status in (401, 403) or BAD_KEY.search(words):
        return Cause.BAD_KEY
    if status == 429 or "rate_limit" in words or "slow_down" in words:
        return Cause.RATE_LIMITED
    if FILTERED.search(words):
        return Cause.FILTERED
    if status >= 500 or status in (408, 409) or (not status and "invalid_" not in words):
        return Cause.UNAVAILABLE
    return Cause.REJECTED


def _lost(error: BaseException) -> Failure:
    """The SDK calls most of these a time-out. What aiohttp raised says more."""
    while error.__cause__ and not isinstance(error, aiohttp.ClientError):
        error = error.__cause__
    name = type(error).__name__
    if isinstance(error, aiohttp.ClientConnectorError | TimeoutError):
        return Failure(Cause.UNREACHABLE, name)
    # A connection that was kept alive, and that the server has closed meanwhile.
    return Failure(Cause.BROKEN, name, at_once=isinstance(error, aiohttp.ClientConnectionError))


def _retry_after_s(headers: Mapping[str, str]) -> float:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return 0
