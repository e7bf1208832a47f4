"""Try each service for real, for `setup` and `doctor`. A check says what it found, or raises the fix."""

import re
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from aiohttp import ClientError, ClientSession, ClientTimeout
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from bot.agent.local import LocalChat
from bot.agent.model import Model, ModelError
from bot.agent.tool import tool
from bot.app import manifest
from bot.config import Settings
from bot.errors import SetupError
from bot.models.connect import open_models
from bot.models.errors import Cause
from bot.models.fallback import Fallback
from bot.slack.api import PASSING_ERRORS, RATE_ERRORS
from bot.slack.methods import AGENT_SCOPE, SEARCH_SCOPE
from bot.slack.workspace import granted_scopes, web_client

BOT_TOKEN_PLACE = "the Bot User OAuth Token (xoxb-...) from the app's OAuth & Permissions page"
APP_TOKEN_PLACE = "an App-Level Token (xapp-...) with connections:write from the app's Basic Information page"
EXTRAS = {AGENT_SCOPE: "agent sessions", SEARCH_SCOPE: "search"}
OLDEST_REDIS = (6, 2)
MODEL_FIXES = {
    Cause.BAD_KEY.value: "The server refused the key. Check {prefix}_API_KEY.",
    Cause.NO_CREDIT.value: "The account is out of credit. Top it up.",
    Cause.UNKNOWN_MODEL.value: "The server does not know this model. Check its name, and {prefix}_BASE_URL, "
    "which often ends in /v1.",
    Cause.UNREACHABLE.value: "The server cannot be reached. Start it, or check {prefix}_BASE_URL.",
    Cause.REJECTED.value: "The server refused the request. Check that the model takes tools, and MODEL_API, "
    "REASONING_EFFORT and MODEL_EXTRA_BODY.",
    Cause.BROKEN.value: "That was not a model's answer. Check {prefix}_BASE_URL, which often ends in /v1.",
    Cause.STALLED.value: "The model did not answer in time. Try a faster one, or raise MODEL_STALL_S.",
}


@dataclass(frozen=True)
class Finding:
    subject: str
    verdict: Literal["ok", "warn", "FAIL"]
    words: str  # Unless all is well, they end in the fix.


async def bot_token(settings: Settings) -> AsyncIterator[Finding]:
    token = settings.slack_bot_token.get_secret_value() if settings.slack_bot_token else ""
    me = await _ask_slack(settings, "auth.test", "SLACK_BOT_TOKEN", token, "xoxb-", BOT_TOKEN_PLACE)
    yield Finding("Bot token", "ok", f"@{me['user']} in {me['team']}")
    granted = granted_scopes(me)
    if not granted:
        yield Finding("Scopes", "warn", "Slack did not list them. Compare them with the manifest yourself.")
    elif missing := ", ".join(sorted(manifest.scopes() - granted)):
        fix = "Add them on the app's OAuth & Permissions page, then reinstall the app."
        yield Finding("Scopes", "FAIL", f"Missing: {missing}. {fix}")
    else:
        extras = "".join(f", {name} on" for scope, name in EXTRAS.items() if scope in granted)
        yield Finding("Scopes", "ok", f"all granted{extras}")


async def events(settings: Settings) -> AsyncIterator[Finding]:
    if settings.slack_signing_secret and not settings.slack_app_token:
        if not settings.http_port:
            raise SetupError("HTTP_PORT is not set. HTTP mode needs it.")
        yield Finding(
            "Events", "ok", f"HTTP mode on port {settings.http_port}; only Slack can test the secret"
        )
        return
    token = settings.slack_app_token.get_secret_value() if settings.slack_app_token else ""
    await _ask_slack(settings, "apps.connections.open", "SLACK_APP_TOKEN", token, "xapp-", APP_TOKEN_PLACE)
    yield Finding("Events", "ok", "Socket Mode")


async def _ask_slack(
    settings: Settings, method: str, setting: str, token: str, prefix: str, place: str
) -> AsyncSlackResponse:
    """Once, and outside the shared budgets, so that it needs no Redis."""
    if not token.startswith(prefix):
        raise SetupError(f"{setting} is {'of another kind' if token else 'not set'}. Copy {place}.")
    async with ClientSession(timeout=ClientTimeout(15)) as session:
        try:
            return await web_client(settings.slack_api_url, session, token).api_call(method)
        except (SlackApiError, ClientError, TimeoutError) as error:
            code = None
            with suppress(AttributeError):  # Whatever answered, if anything, did not speak Slack's JSON.
                code = error.response.data.get("error")  # type: ignore[union-attr]
    if code and code not in PASSING_ERRORS | RATE_ERRORS:
        raise SetupError(f"{setting}: Slack refused it ({code}). Copy {place}.")
    raise SetupError("Slack cannot be reached. Check the network and SLACK_API_URL, then try again.")


async def models(settings: Settings) -> AsyncIterator[Finding]:
    """Each by itself, since a fallback would hide a broken one."""
    async with open_models(settings) as named:
        chain = named(settings.model)
        assert isinstance(chain, Fallback)
        for place, (name, model) in enumerate(chain.models):
            prefix = "FALLBACK" if place and settings.fallback_base_url else "OPENAI"
            yield await _call_a_tool(name, Fallback([(name, model)], delays_s=()), prefix)


async def _call_a_tool(name: str, model: Model, prefix: str) -> Finding:
    called = False

    @tool
    async def get_code_word() -> str:
        """Get today's code word."""
        nonlocal called
        called = True
        return "marmalade"

    try:
        await LocalChat(model, [get_code_word]).ask("Call get_code_word, then tell me the word.")
    except ModelError as error:
        fix = MODEL_FIXES[str(error)].format(prefix=prefix) if str(error) in MODEL_FIXES else error
        return Finding("Model", "FAIL", f"{name}: {fix}")
    if not called:
        return Finding("Model", "warn", f"{name} answered, but did not call a tool. Choose a model that can.")
    return Finding("Model", "ok", f"{name} called a tool and answered")


def redis_findings(info: Mapping[str, Any]) -> list[Finding]:
    """From INFO, since hosted servers often forbid CONFIG."""
    version, policy = str(info.get("redis_version", "")), info.get("maxmemory_policy", "unknown")
    findings = []
    if tuple(map(int, re.findall(r"\d+", version))) < OLDEST_REDIS:
        findings += [Finding("Redis", "FAIL", f"Version {version} is too old. Use 6.2 or later, or Valkey.")]
    if info.get("cluster_enabled"):
        findings += [
            Finding("Redis", "FAIL", "It is a cluster, which is not supported. Use a single primary.")
        ]
    if not info.get("aof_enabled"):
        findings += [Finding("Redis", "warn", "A crash would lose recent messages. Set `appendonly yes`.")]
    if policy != "noeviction":
        fix = "Set `maxmemory-policy noeviction`."
        findings += [Finding("Redis", "FAIL", f"Its policy, {policy}, may drop conversations. {fix}")]
    return findings or [Finding("Redis", "ok", f"version {version}, append-only file, no eviction")]


async def run(subject: str, check: AsyncIterator[Finding]) -> AsyncIterator[Finding]:
    try:
        async for finding in check:
            yield finding
    except SetupError as error:
        yield Finding(subject, "FAIL", str(error))
