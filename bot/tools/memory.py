"""Remembering and forgetting. Each change is shown under the answer, so nothing can plant a memory unseen."""

from typing import Annotated

from pydantic import Field

from bot.agent.text import visible
from bot.agent.tool import CallContext, Output, Tool, ToolError, tool
from bot.store.memories import MAX_FACT_CHARS, MAX_PER_SCOPE, Memories, Memory, scope_of


def memory_tools(memories: Memories) -> list[Tool]:
    @tool(repeatable=True)
    async def remember(
        call: CallContext, fact: Annotated[str, Field(min_length=1, max_length=MAX_FACT_CHARS)]
    ) -> Output:
        """Keep a fact for later conversations in this channel or DM. Only when a person asks you to."""
        origin, fact = call.origin, visible(" ".join(fact.split()))[:MAX_FACT_CHARS]
        memory = Memory(id=call.id[-8:], scope=scope_of(origin), fact=fact, author=origin.asker.id)
        if not await memories.add(memory):
            raise ToolError(
                f"{MAX_PER_SCOPE} facts are kept here already. Forget one first.", type="limit_exceeded"
            )
        where = "you" if origin.conversation.direct else "this channel"
        return Output("Remembered.", notice=f"Remembered for {where}: {fact}")

    @tool(repeatable=True)
    async def forget(call: CallContext, id: str) -> Output:
        """Delete a remembered fact, by its id."""
        for memory in await memories.of(scope_of(call.origin)):
            if memory.id == id:
                await memories.remove(memory)
                return Output("Forgotten.", notice=f"Forgot: {memory.fact}")
        raise ToolError("No fact here has that id.", type="not_found")

    return [remember, forget]
