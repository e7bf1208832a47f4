"""Catching up: channels, links and search, under the rule of who may see what."""

import re

from tests.fakes.model import calls
from tests.fakes.slack_workspace import BOT
from tests.scenarios.shortcuts import error_of, from_now, use, use_all

ANN, BOB, GUEST = "U0ANN", "U0BOB", "U0GUS"
CHANNELS = {
    "C0PUBLIC": {"members": [BOB, BOT]},
    "C0GUESTS": {"members": [ANN, GUEST, BOT]},
    "C0PRIVATE": {"is_private": True, "members": [ANN, BOT]},
    "C0SHARED": {"is_ext_shared": True, "members": [ANN, BOT]},
    "G0GROUP": {"is_mpim": True, "members": [ANN, BOB, BOT]},
    "C0DENIED": {},
    "D0ANN": {},
    "D0BOB": {},
}
# Who asks, and where; then which of the channels above, and one that does not exist, can be read.
RULE = """
               PUBLIC GUESTS PRIVATE SHARED GROUP DENIED DM-ANN DM-BOB NONE
U0ANN C0PUBLIC  yes    yes    -       yes    -     -      -      -      -
U0ANN C0GUESTS  -      yes    -       -      -     -      -      -      -
U0GUS C0GUESTS  -      yes    -       -      -     -      -      -      -
U0ANN C0PRIVATE yes    yes    yes     yes    -     -      -      -      -
U0ANN C0SHARED  -      -      -       yes    -     -      -      -      -
U0ANN G0GROUP   yes    yes    -       yes    yes   -      -      -      -
U0ANN D0ANN     yes    yes    yes     yes    yes   -      yes    -      -
U0BOB D0BOB     yes    yes    -       yes    yes   -      -      yes    -
U0GUS D0GUS     -      yes    -       -      -     -      -      -      -
"""


async def test_content_is_read_only_if_the_asker_and_every_reader_could_see_it(unstarted):
    world = await unstarted.start(allow_guests=True, denied_channels=["C0DENIED"])
    world.slack.users[GUEST] = {"is_restricted": True}
    world.slack.channels |= {id: dict(about) for id, about in CHANNELS.items()}
    links = {id: world.slack.add(f"news of {id}", channel=id).permalink for id in CHANNELS}
    links["C0NONE"] = "https://home.slack.com/archives/C0NONE/p1700000000000001"
    refusals = set()
    for user, place, *allowed in map(str.split, RULE.strip().splitlines()[1:]):
        by_id = (calls("read_channel", channel=id) for id in links)
        by_link = (calls("read_message", link=link) for link in links.values())
        results = await use_all(world, *by_id, *by_link, user=user, channel=place)
        read = [f"news of {id}" in result for id, result in zip([*links] * 2, results, strict=True)]
        assert read == [cell == "yes" for cell in allowed] * 2, (user, place)
        refusals |= {result for result, was_read in zip(results, read, strict=True) if not was_read}
    assert len(refusals) == 1, "a refusal must not reveal what exists"


async def test_one_guest_in_a_large_audience_is_found_without_a_call_for_each(world):
    crowd = [f"U0P{number}" for number in range(300)]
    world.slack.users |= {user: {} for user in crowd}
    world.slack.users[GUEST] = {"is_restricted": True}
    world.slack.channels["C0ALL"] = {"members": [ANN, *crowd]}
    world.slack.add("news", channel="C0NEWS")
    assert "news" in await use(world, "read_channel", within="C0ALL", channel="C0NEWS")
    world.slack.channels["C0ALL"]["members"].append(GUEST)
    assert (
        error_of(await use(world, "read_channel", within="C0ALL", channel="C0NEWS"))["type"] == "not_allowed"
    )
    assert world.slack.count("users.info") < 10


async def test_a_period_is_read_with_its_threads_permalinks_and_coverage(world):
    add, where = world.slack.add, {"channel": "C0GDPR"}
    add("too old", ago_s=2 * 86_400, **where)
    revived = add("an old question", ago_s=3 * 86_400, **where)
    add("an old reply", thread=revived.ts, ago_s=2 * 86_400, **where)
    add("a new reply", thread=revived.ts, user=BOB, ago_s=60, **where)
    fresh = add("fresh news", ago_s=30, files=[{"id": "F1", "name": "plan.pdf"}], **where)

    by_name, by_token, backwards = await use_all(
        world,
        calls("read_channel", channel="#GDPR"),
        calls("read_channel", channel="#gdpr (C0GDPR)", since=from_now(days=-5)),
        calls("read_channel", channel="gdpr", since=from_now(days=1)),
    )
    coverage, first, second = by_name.split("\n\n")
    assert coverage.startswith("Read 3 messages") and "INCOMPLETE" not in coverage
    assert re.fullmatch(rf"{revived.permalink}\n.* Ann: an old question\n  ↳ .* Bob: a new reply", first)
    assert second.startswith(fresh.permalink) and second.endswith("Ann: fresh news [File: plan.pdf]")
    assert by_token.startswith("Read 5 messages")
    assert error_of(backwards)["type"] == "invalid_arguments"


async def test_a_busy_channel_is_read_in_parts_that_miss_and_repeat_nothing(world):
    for number in range(250):
        world.slack.add(f"item {number} of the day", channel="C0BUSY", ago_s=1000 - number)
    items, arguments = [], {"channel": "C0BUSY", "since": from_now(hours=-1)}
    for _ in range(5):
        result = await use(world, "read_channel", **arguments)
        items[:0] = part = [int(number) for number in re.findall(r"item (\d+)", result)]
        assert result.startswith(f"Read {len(part)} messages")
        if not (more := re.search(r"INCOMPLETE.*set to (\S+)\. ", result)):
            break
        arguments["before"] = more[1]
    assert items == list(range(250)) and "before" in arguments


async def test_a_link_opens_its_message_and_the_newest_of_a_long_thread(world):
    root = world.slack.add("the incident", channel="C0OPS", ago_s=2000)
    replies = [
        world.slack.add(f"reply {n}.", channel="C0OPS", thread=root.ts, ago_s=1500 - n) for n in range(1000)
    ]
    link = replies[3].permalink
    *results, channel, junk = await use_all(
        world,
        calls("read_message", link=link),
        calls("read_message", link=link.partition("?")[0]),
        calls("read_channel", channel="ops"),
        calls("read_message", link="https://example.com"),
    )
    assert all("reply 3." in result for result in results)
    for result in (*results, channel):
        assert "the incident" in result and result.endswith("reply 999.")
        assert re.search(r"only the newest \d+ of 1000 replies", result) and "left out" not in result
    assert error_of(junk)["type"] == "invalid_arguments"


async def test_search_follows_the_rule_and_its_results_are_not_kept(unstarted):
    unstarted.slack.scopes = ["search:read.public"]
    world = await unstarted.start()
    world.slack.channels["C0HR"] = {"is_private": True}
    world.slack.add("otters are sacked", channel="C0HR")
    hit = world.slack.add("otters are welcome", channel="C0NEWS")
    world.model.script(calls("search_slack", query="otters"))
    await world.ask("any otters?", assistant_thread={"action_token": "act-1"})

    assert world.model.requests[-1].results == [f"{hit.permalink}\nU0ANN: otters are welcome"]
    assert "are welcome" not in await world.stored()
    assert "just mentioned me" in await use(world, "search_slack", query="otters")


async def test_search_is_not_offered_without_its_scope(world):
    await world.ask("hello")
    assert {"read_channel", "search_slack"} & {*world.model.requests[-1].tool_names} == {"read_channel"}
