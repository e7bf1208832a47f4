"""From settings to models. A key goes only to the endpoint that it was given for."""

import asyncio
import codecs
import os
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from functools import cache

import anyio.to_thread
import httpx2
import openai
from pydantic import HttpUrl, SecretStr, ValidationError

from bot.agent.model import Model
from bot.config import ModelApi, Settings
from bot.errors import SetupError
from bot.models.chat import ChatModel
from bot.models.fallback import DELAYS_S, Fallback
from bot.models.remote import Endpoint
from bot.models.responses import ResponsesModel

HOSTED = (".openai.com", ".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com")
LIMITS = httpx2.Limits(max_connections=2000, keepalive_expiry=60)
TIMEOUT = httpx2.Timeout(None, connect=10)  # A read time-out would set a timer for every token.


@asynccontextmanager
async def open_models(
    settings: Settings, delays_s: Sequence[float] = DELAYS_S
) -> AsyncIterator[Callable[[str], Model]]:
    """Yield a function from a model's name to that model, with retries and the fallback models behind it."""
    async with AsyncExitStack() as stack:
        primary = await _open(stack, settings, "OPENAI", settings.openai_base_url, settings.openai_api_key)
        primary = replace(
            primary, reasoning_effort=settings.reasoning_effort, extra_body=settings.model_extra_body
        )
        url, key = settings.fallback_base_url or settings.openai_base_url, settings.fallback_api_key
        spare, spare_api = primary, settings.fallback_model_api
        if settings.fallback_models and url.rstrip("/") != settings.openai_base_url.rstrip("/"):
            spare = await _open(stack, settings, "FALLBACK", url, key)
        else:
            spare_api = spare_api or settings.model_api
            if key:
                spare = replace(primary, client=primary.client.with_options(api_key=key.get_secret_value()))
        fallbacks = [(name, _model(spare, spare_api, name)) for name in settings.fallback_models]

        @cache
        def model(name: str) -> Model:
            return Fallback([(name, _model(primary, settings.model_api, name)), *fallbacks], delays_s)

        await _warm_up()
        yield model


def _model(endpoint: Endpoint, api: ModelApi | None, name: str) -> Model:
    responses = api == "responses" if api else endpoint.hosted
    return ResponsesModel(endpoint, name) if responses else ChatModel(endpoint, name)


async def _open(
    stack: AsyncExitStack, settings: Settings, prefix: str, url: str, key: SecretStr | None
) -> Endpoint:
    try:
        host = HttpUrl(url).host or ""
    except ValidationError:
        raise SetupError(
            f"{prefix}_BASE_URL is not a URL. Write it like http://localhost:11434/v1."
        ) from None
    hosted = host.endswith(HOSTED)
    if hosted and not key:
        raise SetupError(
            f"{prefix}_API_KEY is not set. Add a key, or point {prefix}_BASE_URL at a local server."
        )
    # With no key at all, the SDK would take OPENAI_API_KEY from the environment.
    secret = key.get_secret_value().strip() if key else "none"
    if not (secret.isascii() and secret.isprintable() and secret):
        raise SetupError(f"{prefix}_API_KEY holds characters that no key has. Copy it again.")

    def client() -> openai.AsyncOpenAI:
        return openai.AsyncOpenAI(
            api_key=secret,
            base_url=url,
            max_retries=0,
            timeout=TIMEOUT,
            default_headers=_own_headers_only(secret) if prefix == "FALLBACK" else None,  # type: ignore[arg-type]
            http_client=openai.DefaultAioHttpClient(limits=LIMITS),
        )

    opened = await stack.enter_async_context(await asyncio.to_thread(client))  # It reads certificates.
    return Endpoint(opened, settings.model_stall_s, hosted, settings.web_search)


def _own_headers_only(secret: str) -> dict[str, str | openai.Omit]:
    """The SDK adds headers from the environment, where they are meant for the primary endpoint."""
    custom = os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")
    names = ["OpenAI-Organization", "OpenAI-Project", *(line.partition(":")[0].strip() for line in custom)]
    omitted = {name: openai.omit for name in names if name and name.lower() != "authorization"}
    return {**omitted, "Authorization": f"Bearer {secret}"}


async def _warm_up() -> None:
    """Load now what the first request would otherwise wait for."""
    await anyio.to_thread.run_sync(codecs.lookup, "idna")
