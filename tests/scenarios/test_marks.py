"""The sign that a question was heard: a reaction, or the status of an agent's session."""

import asyncio

import pytest

from bot.slack.methods import METHODS
from bot.slack.outgoing.presence import CLEAR_LATER
from tests.fakes.model import calls, fails, says
from tests.scenarios.replies import HALF, OWN_TOOLS, WHOLE, ending, half_answered, reservations, use_up
from tests.scenarios.world import until


@pytest.fixture
async def agent(unstarted):
    unstarted.slack.scopes = sorted({scope for method in METHODS.values() for scope in method.scopes})
    return await unstarted.start(tool_modules=OWN_TOOLS)


async def status_becomes(world, question, status):
    await until(lambda: world.slack.sessions[question.thread].get("status") == status)


async def test_no_mark_is_made_that_could_not_be_removed(world):
    await use_up(world, "reactions.remove")
    question, _, hold = await half_answered(world)
    hold.set()

    assert await ending(world, question) == [WHOLE]
    assert world.slack.count("reactions.add") == 0


async def test_a_workspace_that_refuses_reactions_still_gets_answers(world):
    world.slack.fault = lambda method, _: "missing_scope" if method.startswith("reactions.") else None
    question, _, hold = await half_answered(world)
    hold.set()

    assert await ending(world, question) == [WHOLE]


async def test_a_mark_that_cannot_be_removed_now_goes_later_and_leaves_the_next_turns_alone(world):
    first, _, hold = await half_answered(world)
    await until(lambda: first.reactions)
    world.slack.fail("reactions.remove", "service_unavailable")
    hold.set()
    await world.settled(first)
    hold.clear()
    world.model.script(says(WHOLE, hold=hold))
    second = await world.reply(first, "Again")

    await until(lambda: second.reactions and not first.reactions)
    assert (await reservations(world))["reactions.remove"] == 1
    hold.set()
    assert await ending(world, second) == [WHOLE]


async def test_help_is_answered_before_a_question_that_is_queued_behind_it(world):
    await world.stop()
    first = world.slack.add("<@U0BOT> help")
    second = world.slack.add("<@U0BOT> Count", thread=first.ts)
    world.slack.latency_s = 0.05  # Looking up the asker now takes long enough for both to be stored.
    await world.start()
    await world.slack.announce(first)
    await until(lambda: not world.slack.unacknowledged)
    await world.slack.announce(second)

    help, answer = await ending(world, first)
    assert (help.startswith("Mention me"), answer) == (True, "OK.")


async def test_a_session_has_a_title_and_is_processing_until_the_answer_ends(agent):
    question, _, hold = await half_answered(agent)
    await status_becomes(agent, question, "processing")
    hold.set()

    assert await ending(agent, question) == [WHOLE]
    assert "Count" in agent.slack.sessions[question.thread]["title"]
    assert agent.slack.count("reactions.add") == 0


async def test_a_failure_ends_the_session_too(agent):
    agent.model.script(fails(401))
    question = await agent.mention("Hello")
    await ending(agent, question)

    assert agent.slack.sessions[question.thread]["status"] == "active"


async def test_slacks_own_stop_button_stops_the_turn(agent):
    question, reply, _ = await half_answered(agent)
    where = {"channel": question.channel, "thread_ts": question.thread, "event_ts": agent.slack.next_ts()}
    await agent.slack.send_event({"type": "agent_session_stopped", "user": "U0ANN", **where})

    assert await ending(agent, question) == [HALF]
    assert reply.notes == ["Stopped."]


async def test_a_session_is_suspended_while_a_person_decides(agent, tmp_path):
    hold = asyncio.Event()
    agent.model.script(calls("deploy", target=str(tmp_path / "target")), says(WHOLE, hold=hold))
    question = await agent.mention("Deploy")
    await status_becomes(agent, question, "suspended")
    await agent.settled(question)
    assert "chat.update" not in await reservations(agent)

    await agent.slack.click(await agent.button(question, "Approve"), "Approve")
    await status_becomes(agent, question, "processing")
    hold.set()
    assert (await ending(agent, question))[0].endswith(WHOLE)


async def test_a_status_that_was_put_off_does_not_replace_a_newer_one(agent, tmp_path):
    agent.slack.fault = lambda _, arguments: "fatal_error" if arguments.get("status") == "suspended" else None
    agent.model.script(calls("deploy", target=str(tmp_path / "target")))
    question = await agent.mention("Deploy")
    reply = await agent.button(question, "Approve")
    await agent.settled(question)
    agent.slack.fault = lambda *_: None
    await agent.slack.click(reply, "Approve")
    await ending(agent, question)

    await asyncio.sleep(CLEAR_LATER.total_seconds() + 0.5)
    assert agent.slack.sessions[question.thread]["status"] == "active"


async def test_opening_the_dm_suggests_prompts(agent):
    await agent.slack.send_event(
        {"type": "app_home_opened", "tab": "messages", "channel": "D0ANN", "user": "U0ANN"}
    )

    prompts = await until(lambda: agent.slack.prompts.get("D0ANN"))
    assert "help" in [prompt["message"] for prompt in prompts]
