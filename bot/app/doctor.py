"""Every check in turn. One that fails does not stop the others."""

from collections.abc import AsyncIterator
from dataclasses import replace

from redis import RedisError

from bot.app import checks
from bot.app.checks import Finding
from bot.app.stores import Stores, open_stores
from bot.app.tooling import open_tools
from bot.channels import load_channels
from bot.config import Settings
from bot.logs import Redactor

MCP_PATIENCE_S = 60  # A server may be downloaded as it starts.


async def examine(settings: Settings) -> AsyncIterator[Finding]:
    redact = Redactor(settings.secrets())
    in_slack = settings.slack_bot_token or settings.slack_app_token or settings.slack_signing_secret
    if not in_slack:
        yield Finding("Slack", "warn", "It is not set up, so only the terminal works. Run `threadbot setup`.")
    for subject, check in (
        *([("Bot token", checks.bot_token), ("Events", checks.events)] if in_slack else []),
        ("Model", checks.models),
        ("Channels", _channels),
        ("Redis", _redis_and_what_needs_it),
    ):
        async for finding in checks.run(subject, check(settings)):
            yield replace(finding, words=redact(finding.words))


async def _channels(settings: Settings) -> AsyncIterator[Finding]:
    if settings.channels_file:
        yield Finding(
            "Channels", "ok", f"{len(load_channels(settings.channels_file))} with their own settings"
        )


async def _redis_and_what_needs_it(settings: Settings) -> AsyncIterator[Finding]:
    async with open_stores(settings) as stores:
        try:
            for finding in checks.redis_findings(await stores.redis.info()):
                yield finding
        except RedisError:
            yield Finding("Redis", "warn", "It refuses INFO. Check its persistence and eviction yourself.")
        yield await _workers(stores)
        async for finding in checks.run("Tools", _tools(settings, stores)):
            yield finding


async def _workers(stores: Stores) -> Finding:
    servers, workers = len(await stores.turn_queue.workers()), len(await stores.tool_queue.workers())
    if not servers:
        return Finding("Workers", "warn", "The bot is not running on this Redis. Run `threadbot serve`.")
    if not workers:
        return Finding("Workers", "FAIL", "The bot is running, but no tool worker. Run `threadbot worker`.")
    return Finding("Workers", "ok", f"{servers} serving Slack, {workers} running tools")


async def _tools(settings: Settings, stores: Stores) -> AsyncIterator[Finding]:
    """Those that a worker on this machine would have."""
    async with open_tools(settings, stores) as toolbox:
        redact = Redactor(toolbox.secrets)
        await toolbox.wait_for_servers(MCP_PATIENCE_S)
        if toolbox.sandbox:
            yield Finding(
                "Sandbox", "ok", f"ran a command; network {'on' if settings.sandbox_network else 'off'}"
            )
        elif reason := toolbox.off.get("bash"):
            yield Finding("Sandbox", "warn", f"bash is off. {reason}")
        for server in toolbox.servers:
            words = redact(server.problem) or f"{len(server.tools)} tools"
            yield Finding("MCP", "FAIL" if server.problem else "ok", f"{server.name}: {words}")
