"""The tool that attaches a file to the thread. An upload is never repeated, so a file appears once."""

from collections.abc import Awaitable, Callable
from pathlib import PurePosixPath
from typing import Annotated

from pydantic import Field

from bot.agent.items import Conversation
from bot.agent.text import clean
from bot.agent.tool import CallContext, Tool, ToolError, tool
from bot.documents import MAX_BYTES
from bot.slack.api import Api, SlackError, Unanswered

ReadSandbox = Callable[[Conversation, str, int], Awaitable[bytes]]


def upload_tool(api: Api, read_sandbox: ReadSandbox | None) -> Tool:
    @tool(timeout_s=120)
    async def attach_file(
        call: CallContext,
        path: Annotated[
            str, Field(description="A file that bash made; or, with `content`, the name to give it")
        ],
        content: Annotated[str | None, Field(description="The text of a new file")] = None,
    ) -> str:
        """Attach a file to this thread, for people to download."""
        _, channel, thread = conversation = call.origin.conversation
        if content is not None:
            data = clean(content).encode()
        elif read_sandbox:
            data = await read_sandbox(conversation, path, MAX_BYTES)
        else:
            raise ToolError("There is no sandbox here: give the file's content.", type="invalid_arguments")
        if not data:
            raise ToolError("Slack takes no empty files.", type="invalid_arguments")
        name = clean(PurePosixPath(path).name) or "file"
        try:
            await api.call("files.upload_v2", channel=channel, thread_ts=thread, filename=name, content=data)
        except Unanswered:
            raise ToolError(
                "Slack did not answer, so the file may be attached. Do not send it again."
            ) from None
        except SlackError as error:
            raise ToolError(f"Slack did not take the file: {error}.") from None
        return f"{name} is attached to the thread."

    return attach_file
