"""The HTTP port: probes, metrics, and Slack's events in HTTP mode."""

import json
import socket
import time
from urllib.parse import urlencode

import pytest
from aiohttp import ClientSession
from prometheus_client.parser import text_string_to_metric_families
from slack_sdk.signature import SignatureVerifier

from bot.errors import SetupError
from tests.app.ports import free_port
from tests.fakes.model import calls, says
from tests.fakes.slack import RATE_LIMITED
from tests.fakes.slack_workspace import BOT
from tests.scenarios.world import open_world, until

SECRET = "the-signing-secret"
HTTP_MODE = {"slack_app_token": None, "slack_signing_secret": SECRET}


@pytest.fixture
async def world(tmp_path):
    async with open_world(tmp_path) as world:
        world.options |= {"http_port": free_port(), "tools": "get_*"}
        yield world


@pytest.fixture
async def http(world):
    async with ClientSession(f"http://127.0.0.1:{world.options['http_port']}") as session:
        yield session


async def becomes(http, status, **checks):
    async def reached():
        response = await http.get("/readyz")
        return checks.items() <= (await response.json()).items() and response.status == status

    await until(reached)


async def samples(http):
    families = text_string_to_metric_families(await (await http.get("/metrics")).text())
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


async def post(http, body, *, secret=SECRET, age_s=0, kind="application/json"):
    at = str(int(time.time()) - age_s)
    signature = SignatureVerifier(secret).generate_signature(timestamp=at, body=body)
    headers = {"X-Slack-Request-Timestamp": at, "X-Slack-Signature": signature, "Content-Type": kind}
    response = await http.post("/slack/events", data=body, headers=headers)
    await response.read()
    return response


def mention(world, text):
    question = world.slack.add(f"<@{BOT}> {text}")
    return question, json.dumps(world.slack.payload_of(world.slack.event_of(question)), ensure_ascii=False)


async def test_readiness_follows_workers_the_socket_and_redis_while_liveness_holds(world, http):
    await world.start_server()
    await becomes(http, 503, redis=True, slack=True, workers=False)
    await world.start_worker()
    await becomes(http, 200, redis=True, slack=True, workers=True)

    world.slack.fault = lambda method, _: "invalid_auth" if method == "apps.connections.open" else None
    await world.slack.sockets[0].close()
    await becomes(http, 503, redis=True, slack=False)

    world.redis.up.clear()
    try:
        await becomes(http, 503, redis=False)
        assert (await http.get("/healthz")).status == 200
    finally:
        world.redis.up.set()


async def test_metrics_count_a_turn_and_name_no_one(world, http):
    await world.start()
    before = await samples(http)
    world.slack.fail("chat.postMessage", RATE_LIMITED)
    world.model.script(calls("get_current_time", timezone="UTC"), says("Noon.", usage=(70, 7)))
    await world.ask("the time?")

    after = await samples(http)
    grown = {key: value - before.get(key, 0) for key, value in after.items()}
    assert grown["threadbot_first_words_seconds_count",] == 1
    assert grown["threadbot_turns_total", "answered"] == 1
    assert grown["threadbot_tool_seconds_count", "ok", "get_current_time"] == 1
    assert grown["threadbot_tokens_total", "output_tokens", "gpt-6.2-sol"] == 17
    assert grown["threadbot_slack_429s_total", "chat.postMessage"] == 1
    assert after["threadbot_spare_edits",] > 0
    assert {("threadbot_queue_depth", "turns"), ("threadbot_queue_depth", "tools")} <= after.keys()
    assert "U0ANN" not in str(after) and "C0GEN" not in str(after)


async def test_a_port_that_is_taken_is_named(world):
    taken = socket.create_server(("127.0.0.1", world.options["http_port"]))
    with taken, pytest.raises(SetupError, match="HTTP_PORT: cannot listen"):
        await world.start_server()


async def test_signed_events_and_clicks_take_the_same_way_as_the_sockets(world, http):
    await world.start(**HTTP_MODE, require_approval="get_current_time")
    await becomes(http, 200)
    challenge = await post(http, json.dumps({"type": "url_verification", "challenge": "abc"}))
    assert "abc" in await challenge.text()

    world.model.script(calls("get_current_time", timezone="UTC"), says("Noon."))
    question, event = mention(world, "que horas são?")
    assert [(await post(http, event)).status for _ in range(2)] == [200, 200]
    await world.slack.click(await world.button(question, "Approve"), "Approve")
    (click,) = (sent for sent in world.slack.unacknowledged.values() if sent["type"] == "interactive")
    form = urlencode({"payload": json.dumps(click["payload"])})
    assert (await post(http, form, kind="application/x-www-form-urlencoded")).status == 200

    world.slack.unacknowledged.clear()  # The fake knows only sockets.
    (answer,) = await world.answer(question)
    assert answer.endswith("Noon.")
    assert len(world.model.requests) == 2
    assert not world.slack.count("apps.connections.open")


async def test_a_request_that_slack_did_not_just_sign_is_refused(world, http):
    await world.start(**HTTP_MODE)
    question, event = mention(world, "hello")
    unreadable = {"X-Slack-Request-Timestamp": "now", "X-Slack-Signature": "é"}
    refused = [
        await post(http, event, secret="another"),
        await post(http, event, age_s=600),
        await http.post("/slack/events", json=json.loads(event)),
        await http.post("/slack/events", data=event, headers=unreadable),
        await http.post("/slack/events", data=b"\xff"),
        await post(http, "{", secret="another"),
        await post(http, "[]", secret="another"),
    ]
    assert [response.status for response in refused] == [401] * len(refused)
    assert question.thread not in await world.stored()


async def test_socket_mode_takes_no_events_over_http(world, http):
    await world.start(slack_signing_secret=SECRET)
    assert (await post(http, mention(world, "hello")[1])).status == 404
