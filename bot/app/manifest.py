"""The Slack app's manifests. The files beside this one are links into deploy/, so the wheel has them too."""

import json
from importlib.resources import files
from urllib.parse import quote


def text(*, agent: bool = False) -> str:
    name = "slack-agent-manifest.json" if agent else "slack-manifest.json"
    return files("bot.app").joinpath(name).read_text("utf-8")


def scopes() -> set[str]:
    """Those that every installation needs."""
    return set(json.loads(text())["oauth_config"]["scopes"]["bot"])


def link(*, agent: bool = False) -> str:
    """Opens Slack's form for a new app, filled in."""
    compact = json.dumps(json.loads(text(agent=agent)), separators=(",", ":"))
    return f"https://api.slack.com/apps?new_app=1&manifest_json={quote(compact, safe='')}"
