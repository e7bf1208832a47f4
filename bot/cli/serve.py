import sys
from typing import TYPE_CHECKING, Annotated

import typer

from bot.cli.chat import chat

if TYPE_CHECKING:
    from bot.config import Settings
    from bot.slack.workspace import Workspace
    from bot.store.catalog import Offer


def serve(
    worker: Annotated[bool, typer.Option(help="Also run a tool worker.")] = True,
) -> None:
    """Run the bot in Slack. The first time, it asks for what it needs."""
    from bot.app.child import Child
    from bot.cli.running import loading, prepare, until_signalled

    if at_terminal() and prepare().missing():
        from bot.cli.interview import interview

        if not interview():
            chat()
            return
    settings = prepare()
    settings.require_slack()
    child = Child() if worker else None  # First, so that it loads while this process does.

    with loading():
        from bot.app import server

    until_signalled(lambda: server.serve(settings, child, lambda *found: _announce(settings, *found)))


def at_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def _announce(settings: "Settings", workspace: "Workspace", offer: "Offer") -> None:
    import logging

    if not sys.stderr.isatty():
        logging.getLogger(__name__).info("serving, with %d tools", len(offer.tools))
        return
    events = "Socket Mode" if settings.slack_app_token else "HTTP events"
    facts = {
        "Slack": f"@{workspace.own_name} in {workspace.name} ({events}, {settings.slack_streaming} replies)",
        "Model": ", then ".join([settings.model, *settings.fallback_models]),
        "Redis": "at REDIS_URL" if settings.redis_url else f"embedded, in {settings.data_dir}",
        "Tools": ", ".join(offer.tools) or "none",
        "Off": ", ".join(offer.off),
        "HTTP": f"{settings.http_host}:{settings.http_port}" if settings.http_port else "",
    }
    lines = (f"  {name:6} {fact}\n" for name, fact in facts.items() if fact)
    print(
        f"Threadbot is running.\n{''.join(lines)}Send it a DM, or invite it to a channel. Ctrl-C stops it.",
        file=sys.stderr,
    )
