"""Files in, and files out."""

import asyncio
import io
import re

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from PIL import Image

from tests.fakes.model import calls, fails, says
from tests.fakes.slack import LOST
from tests.scenarios.shortcuts import error_of, seen, use
from tests.scenarios.world import conversation_of, until


def screenshot(world):
    Image.new("RGB", (8, 8), "red").save(picture := io.BytesIO(), "PNG")
    return world.slack.file("shot.png", picture.getvalue(), "image/png")


def slow_file(world):
    """A file whose download never ends, and an event that is set once it has begun."""
    begun, about = asyncio.Event(), world.slack.file("slow.txt", b"x")

    async def trickle():
        begun.set()
        yield b"x"
        await asyncio.Event().wait()

    world.slack.files[about["id"]] = about, trickle()
    return about, begun


@pytest.mark.parametrize("api", ["responses", "chat"])
async def test_a_picture_posted_before_the_mention_reaches_the_model(unstarted, api):
    world = await unstarted.start(model_api=api)
    root = world.slack.add("", files=[screenshot(world)], subtype="file_share")
    await world.ask("what is this?", thread=root.ts)
    [image] = world.model.requests[-1].images
    assert image.startswith("data:image/png;base64,")


async def test_a_model_without_vision_gets_a_note_and_the_thread_goes_on(world):
    world.model.respond = lambda asked: (
        fails(400, "image input is not supported") if asked.images else says("OK.")
    )
    question = await world.mention("what is this?", files=[screenshot(world)])
    assert await world.answer(question) == ["OK."]
    assert "could not be shown to you" in seen(world)
    assert await world.answer(await world.reply(question, "never mind")) == ["OK."]


async def test_a_large_file_is_given_in_part_and_read_on_only_in_its_own_thread(world):
    text = "".join(f"café;{number}\n" for number in range(5000))
    question = await world.mention(
        "sum it", files=[world.slack.file("a.csv", text.encode("utf-16"), "text/csv")]
    )
    await world.settled(question)
    assert f"first 24000 of {len(text)} characters" in seen(world) and text[:24_000] in seen(world)

    id = re.search(r'<file name="a.csv" id="(.*?)"', seen(world))[1]
    world.model.script(calls("read_file", id=id, start=40_000))
    await world.settled(await world.reply(question, "read on"))
    assert world.model.requests[-1].results[0].endswith(f"of {len(text)}:\n{text[40_000:]}")
    assert error_of(await use(world, "read_file", id=id))["type"] == "not_found"


async def test_each_bad_file_is_named_with_its_cause_and_poisons_nothing(world):
    causes = {
        "larger than 25 MB": world.slack.file("huge.csv", b"x", size=2**30),
        "I can read only text": world.slack.file("a.bin", bytes(range(256)), "application/octet-stream"),
        "it is empty": world.slack.file("empty.txt", b""),
        "it was deleted": {"id": "F0GONE", "mode": "tombstone"},
    }
    question = await world.mention("look", files=list(causes.values()))
    await world.settled(question)
    world.slack.scopes = ["chat:write"]
    await world.settled(await world.reply(question, "and this", files=[screenshot(world)]))
    assert await world.answer(await world.reply(question, "never mind")) == ["OK."]

    notes = [note for reply in world.slack.replies(question) for note in reply.notes]
    for cause, note in zip([*causes, "files:read"], notes, strict=True):
        assert note.startswith("I could not read") and cause in note
    assert not world.model.requests[-1].images
    assert await world.stores.files.names(conversation_of(question)) == {}


async def test_the_token_goes_to_no_other_host_and_to_no_api_method(world):
    visits = []

    async def foreign(request):
        visits.append(request)
        return web.Response(text="hello")

    def redirect(url):
        raise web.HTTPFound(url)
        yield

    async with RawTestServer(foreign) as server:
        elsewhere = str(server.make_url("/a.txt"))
        moved = world.slack.file("moved.txt", b"x")
        world.slack.files[moved["id"]] = redirect(elsewhere)
        addresses = (elsewhere, f"{world.slack.url}/api/users.list")
        files = [moved, *(world.slack.file("a.txt", b"x", url_private=url) for url in addresses)]
        await world.ask("look", files=files)
    assert seen(world).count("unreadable=") == 3
    assert not visits and not world.slack.count("users.list")


async def test_only_the_newest_files_of_a_thread_are_read_and_the_rest_are_named(world):
    root = world.slack.add("files")
    for number in range(12):
        world.slack.add("", thread=root.ts, files=[world.slack.file(f"{number}.txt", b"")])
    await world.ask("look", thread=root.ts)
    assert re.findall(r'name="(\d+).txt".*only the newest 10', seen(world)) == ["0", "1"]


async def test_a_stop_does_not_wait_for_a_slow_file(world):
    file, begun = slow_file(world)
    question = await world.mention("read it", files=[file])
    await begun.wait()
    await world.reply(question, "stop")
    await until(lambda: world.slack.replies(question), patience_s=10)
    await world.settled(question)
    assert world.slack.replies(question)[0].notes[-1] == "Stopped."
    assert not world.model.requests


async def test_a_question_deleted_while_its_files_are_read_leaves_none_of_them(world):
    file, begun = slow_file(world)
    question = await world.mention("read them", files=[world.slack.file("a.txt", b"hunter2"), file])
    await begun.wait()
    await world.slack.delete(question)
    assert await world.answer(question) == []
    assert "hunter2" not in await world.stored() and not world.model.requests


async def test_a_written_file_is_attached_once_even_if_slack_does_not_answer(world):
    assert "attached" in await use(world, "attach_file", path="/tmp/a.csv", content="a,é\n")
    [(channel, _, name, content)] = world.slack.uploads
    assert (channel, name, content) == ("C0GEN", "a.csv", "a,é\n".encode())

    world.slack.fail("files.completeUploadExternal", LOST)
    assert "Do not send it again" in await use(world, "attach_file", path="b.csv", content="b")
    assert len(world.slack.uploads) == 2


async def test_bash_finds_a_shared_file_whole_and_its_output_can_be_attached(unstarted):
    world = await unstarted.start(skip_approval=["bash"])
    if reason := (await world.stores.catalog.read()).off.get("bash"):
        pytest.skip(reason)
    world.model.script(
        calls("bash", command="wc -l < files/rows.csv > count.txt"),
        calls("attach_file", path="count.txt"),
        calls("attach_file", path="missing.txt"),
    )
    question = await world.mention("count", files=[world.slack.file("rows.csv", b"a,b\n" * 50_000)])
    await world.settled(question)
    assert world.slack.uploads == [("C0GEN", question.ts, "count.txt", b"50000\n")]
    assert error_of(world.model.requests[-1].results[-1])
