import ast
import inspect
import json
import re
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
from slack_sdk.web.async_client import AsyncWebClient

from bot.app import manifest
from bot.slack.incoming import listeners
from bot.slack.methods import AGENT_SCOPE, METHODS, SEARCH_SCOPE

ROOT = Path(__file__).parents[2]
PLAIN, AGENT = (json.loads(manifest.text(agent=agent)) for agent in (False, True))
EVENT_SCOPES = {
    "agent_session_stopped": {AGENT_SCOPE},
    "app_home_opened": set(),
    "app_mention": {"app_mentions:read"},
    "message.channels": {"channels:history"},
    "message.groups": {"groups:history"},
    "message.im": {"im:history"},
    "message.mpim": {"mpim:history"},
}


def events(app):
    return set(app["settings"]["event_subscriptions"]["bot_events"])


@pytest.mark.parametrize(("app", "left_out"), [(PLAIN, {AGENT_SCOPE, SEARCH_SCOPE}), (AGENT, set())])
def test_a_manifest_asks_for_the_scopes_that_are_used_and_no_others(app, left_out):
    used = set().union(*(method.scopes for method in METHODS.values()), *map(EVENT_SCOPES.get, events(app)))
    assert set(app["oauth_config"]["scopes"]["bot"]) == used - left_out


def test_the_table_of_methods_lists_those_that_the_code_calls():
    def is_method(text):
        return re.fullmatch(r"\w+(\.\w+)+", text) and hasattr(AsyncWebClient, text.replace(".", "_"))

    paths = [path for path in (ROOT / "bot").rglob("*.py") if path.name != "methods.py"]
    nodes = [node for path in paths for node in ast.walk(ast.parse(path.read_bytes()))]
    texts = {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    assert set(filter(is_method, texts)) == METHODS.keys()


def test_the_events_subscribed_to_are_those_that_are_listened_for():
    cases = re.findall(r'case \{"type": ([^,}]+)', inspect.getsource(listeners))
    assert {event.partition(".")[0] for event in events(AGENT)} == set(re.findall(r"\w+", " ".join(cases)))
    assert events(AGENT) == EVENT_SCOPES.keys()
    assert events(AGENT) - events(PLAIN) == {"agent_session_stopped"}


def test_only_the_agent_manifest_declares_an_agent_and_both_take_dms_and_clicks():
    assert 0 < len(AGENT["features"]["agent_view"]["agent_description"]) <= 300
    assert AGENT["features"] == PLAIN["features"] | {"agent_view": AGENT["features"]["agent_view"]}
    assert "agent_view" not in PLAIN["features"]
    for app in PLAIN, AGENT:
        assert not app["features"]["app_home"]["messages_tab_read_only_enabled"]
        assert app["settings"]["interactivity"]["is_enabled"] and app["settings"]["socket_mode_enabled"]


def test_the_link_carries_the_manifest_in_deploy():
    carried = parse_qs(urlsplit(manifest.link()).query)["manifest_json"][0]
    assert json.loads(carried) == json.loads((ROOT / "deploy/slack-manifest.json").read_text())
