"""Adds to a request what is stored beside the log: remembered facts, and the bytes of recent pictures."""

import json
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, replace

from bot.agent.model import Model, ModelEvent, Request, UserText
from bot.store.files import Files
from bot.store.memories import Memories, scope_of

MAX_IMAGES = 10
NOT_SHOWN = f"\n[Not every picture here is shown: only the newest {MAX_IMAGES} of the thread are.]"


@dataclass(frozen=True)
class Briefed:
    model: Model
    memories: Memories
    files: Files

    async def stream(self, request: Request) -> AsyncGenerator[ModelEvent, None]:
        instructions = request.instructions
        if memories := await self.memories.of(scope_of(request.origin)):
            facts = json.dumps({memory.id: memory.fact for memory in memories}, ensure_ascii=False, indent=0)
            instructions += f"\n\nFacts that you were asked to remember here, by id:\n{facts}"
        ids = [image.id for entry in request.history if isinstance(entry, UserText) for image in entry.images]
        images = await self.files.contents(request.origin.conversation, ids[-MAX_IMAGES:])
        history = [
            replace(entry, text=entry.text + NOT_SHOWN)
            if isinstance(entry, UserText) and any(image.id not in images for image in entry.images)
            else entry
            for entry in request.history
        ]
        briefed = replace(request, instructions=instructions, history=history, images=images)
        async with aclosing(self.model.stream(briefed)) as events:
            async for event in events:
                yield event
