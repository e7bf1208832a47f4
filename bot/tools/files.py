"""Read on in a shared file, of which the model was given only the start."""

import asyncio
from typing import Annotated

from pydantic import Field

from bot.agent.tool import CallContext, Output, Tool, ToolError, tool
from bot.store.files import Files

PART_CHARS = 15_000


def read_file_tool(files: Files) -> Tool:
    @tool(repeatable=True)
    async def read_file(
        call: CallContext, id: str, start: Annotated[int, Field(ge=0, description="Characters to skip")] = 0
    ) -> Output:
        """Read part of the text of a file that was shared in this conversation."""
        content = (await files.contents(call.origin.conversation, [id])).get(id)
        if content is None:
            raise ToolError("No file in this conversation has that id.", type="not_found")
        try:
            text = await asyncio.to_thread(content.decode)
        except UnicodeDecodeError:
            raise ToolError("That file is a picture, and has no text.", type="invalid_arguments") from None
        end = min(start + PART_CHARS, len(text))
        return Output(
            f"Characters {min(start, end)} to {end} of {len(text)}:\n{text[start:end]}", external=True
        )

    return read_file
