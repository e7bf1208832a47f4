"""What the tools' tests share: calling a tool as a worker does."""

import asyncio
import json
from dataclasses import dataclass, field

from bot.agent.items import Conversation, Origin, Person, ToolCall
from bot.agent.tool import CallContext, execute
from bot.config import Settings
from bot.tools.toolbox import open_toolbox

HERE = Conversation("T1", "C1", "1.1")


@dataclass
class Files:
    held: dict = field(default_factory=dict)  # id: (name, bytes)
    fetched: list = field(default_factory=list)

    async def names(self, conversation):
        return {id: name for id, (name, _) in self.held.items() if conversation == HERE}

    async def data(self, conversation, file_id):
        self.fetched.append(file_id)
        return self.held[file_id][1]


def toolbox(directory, extra=(), host_shell=False, **settings):
    return open_toolbox(Settings(data_dir=directory, **settings), extra, Files(), host_shell=host_shell)


async def call(tool, conversation=HERE, progress=lambda text: None, **arguments):
    request = ToolCall(name=tool.spec.name, arguments=json.dumps(arguments))
    origin = Origin(conversation=conversation, asker=Person(id="U1", name="Ada"))
    return await execute(tool, request, CallContext(request.id, origin, progress))


async def text(tool, **arguments):
    result = await call(tool, **arguments)
    assert result.status == "ok", result.text
    return result.text


async def error(tool, **arguments):
    result = await call(tool, **arguments)
    assert result.status == "failed", result.text
    return json.loads(result.text)["error"]


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.02)
