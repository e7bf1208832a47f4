"""Who may use the bot, where, and with which model and tools."""

import pytest

from bot.channels import load_channels
from bot.errors import SetupError
from tests.fakes.model import calls
from tests.scenarios.shortcuts import error_of, seen

PEOPLE = {
    "U0ANN": {},
    "U0BOB": {},
    "U0GUS": {"is_restricted": True},
    "U0SOLO": {"is_ultra_restricted": True},
    "U0EXT": {"team_id": "T0OTHER"},
}


@pytest.mark.parametrize(
    ("settings", "answered"),
    [
        ({}, "U0ANN U0BOB"),
        ({"allow_guests": True, "denied_users": "U0BOB"}, "U0ANN U0GUS U0SOLO"),
        ({"allow_external": True}, "U0ANN U0BOB U0EXT"),
        ({"allowed_users": "U0ANN, U0BOB, U0GUS", "denied_users": "U0BOB"}, "U0ANN U0GUS"),
    ],
)
async def test_those_who_may_not_use_it_are_refused_privately_and_once(unstarted, settings, answered):
    world = await unstarted.start(**settings)
    world.slack.users |= PEOPLE
    assert [user for user in PEOPLE if await world.ask(f"from {user}", user=user)] == answered.split()
    refused = [user for user in PEOPLE if user not in answered]
    assert [user for user, _ in world.slack.ephemerals] == refused
    stored = await world.stored()
    assert not any(f"from {user}" in stored for user in refused)


async def test_channel_lists_hold_and_a_closed_channel_is_no_longer_listened_to(world):
    joined = await world.mention("hello", channel="C0OLD")
    await world.settled(joined)
    await world.restart(allowed_channels="C0GEN C0OPS DM", denied_channels="C0OPS")
    places = ["C0GEN", "C0OPS", "C0OLD", "D0ANN"]
    assert [place for place in places if await world.ask("hello", channel=place)] == ["C0GEN", "D0ANN"]
    assert await world.answer(await world.reply(joined, "hunter2")) == []
    assert "hunter2" not in await world.stored()


async def test_a_guest_in_a_joined_thread_is_only_context_and_commands_nothing(world):
    world.slack.users |= PEOPLE
    question = await world.mention("hello")
    await world.settled(question)
    assert await world.answer(await world.reply(question, "I am a guest", user="U0GUS")) == []
    assert not world.slack.ephemerals
    await world.settled(await world.reply(question, "mute", user="U0GUS"))

    assert await world.answer(await world.reply(question, "who spoke?")) == ["OK."]
    assert 'note="context, not addressed to you">\nI am a guest' in seen(world)


async def test_a_channel_has_its_own_instructions_model_and_tools(unstarted, tmp_path):
    path = tmp_path / "channels.toml"
    path.write_text('[channels.C0OPS]\ninstructions = "Be terse."\nmodel = "small"\ntools = ["get_*"]')
    world = await unstarted.start(channels_file=path, model="large")
    await world.ask("hello")
    world.model.script(calls("remember", fact="not offered here"))
    await world.ask("hello", channel="C0OPS")

    usual, _, ops = world.model.requests
    assert (usual.model, ops.model) == ("large", "small")
    assert ops.instructions == f"{usual.instructions}\n\nBe terse."
    assert ops.tool_names == ["get_current_time", "get_public_holidays"] and "remember" in usual.tool_names
    assert error_of(ops.results[0])["type"] == "unknown_tool"

    path.write_text('[channels.C0OPS]\ntools = ["remeber"]')
    with pytest.raises(SetupError, match=r"channels\.C0OPS\.tools: no tool matches 'remeber'"):
        await world.restart()


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        (b'[channels.C0OPS]\nmodle = "x"', "channels.C0OPS.modle"),
        (b'[channels.C0OPS]\ntools = "bash"', "channels.C0OPS.tools"),
        (b'[channel.C0OPS]\nmodel = "x"', "channel: "),
        (b"[channels.general]", "channels.general: use the channel's id"),
        (b"[channels.GENERAL]", "channels.GENERAL: use the channel's id"),
        (b"[channels.C0OPS]\nmodel = x", "line 2"),
        ("[channels.C0OPS]".encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_a_fault_in_the_channels_file_is_named(tmp_path, content, fault):
    (path := tmp_path / "channels.toml").write_bytes(content)
    with pytest.raises(SetupError, match=fault):
        load_channels(path)
