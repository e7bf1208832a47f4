"""One attempt at one model over HTTP. It ends in a whole reply or a named failure, with the stream closed."""

import asyncio
import json
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import ClassVar

import aiohttp
import openai

from bot.agent.model import ModelEvent, Request
from bot.models.draft import Draft, Json
from bot.models.errors import Cause, Failure, classify
from bot.models.watchdog import Watchdog

DRAIN_S = 0.1
# The last four are what an event of the wrong shape raises.
FAULTS = (openai.APIError, aiohttp.ClientError, OSError, ValueError, LookupError, TypeError, AttributeError)
# A request is still worth sending without these.
DISPENSABLE = {"include", "reasoning", "reasoning.summary", "prompt_cache_key", "stream_options"}


@dataclass(frozen=True)
class Endpoint:
    client: openai.AsyncOpenAI
    stall_s: float
    hosted: bool  # By OpenAI or Azure.
    web_search: bool = False
    reasoning_effort: str | None = None
    extra_body: Json = field(default_factory=dict)


class RemoteModel(ABC):
    path: ClassVar[str]
    draft: ClassVar[type[Draft]]

    def __init__(self, endpoint: Endpoint, name: str) -> None:
        self.endpoint, self.name = endpoint, name
        url = endpoint.client.base_url
        self.source = f"{url.netloc.decode()}{url.path}{self.path} {name}"
        self._refused: set[str] = set()

    @abstractmethod
    def body(self, request: Request) -> Json: ...

    async def stream(self, request: Request) -> AsyncGenerator[ModelEvent, None]:
        content = await asyncio.to_thread(self._encode, request) if request.images else self._encode(request)
        draft = self.draft()
        deltas = draft.deltas
        try:
            with Watchdog(self.endpoint.stall_s) as watchdog:
                async with await self._post(content) as events:
                    while not draft.closed and (event := await anext(events, None)) is not None:
                        watchdog.rest()
                        draft.read(event)
                        for delta in deltas:
                            yield delta
                        deltas.clear()
                        watchdog.wait()
                    await _drain(events)
            reply = draft.finish()
        except FAULTS as error:
            raise self._learn_from(classify(error)) from None
        for delta in deltas:
            yield delta
        yield reply.model_copy(update={"model": self.name, "source": self.source})

    def _encode(self, request: Request) -> bytes:
        body = _merged({"model": self.name, "stream": True} | self.body(request), self.endpoint.extra_body)
        for parameter in tuple(self._refused):
            parent, _, key = parameter.rpartition(".")
            (body.get(parent, {}) if parent else body).pop(key, None)
        return json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")

    async def _post(self, content: bytes) -> openai.AsyncStream[Json]:
        # Plain dicts cost far less CPU than the SDK's typed events.
        return await self.endpoint.client.post(
            self.path, content=content, cast_to=object, stream=True, stream_cls=JsonStream
        )

    def _learn_from(self, failure: Exception) -> Exception:
        if (
            isinstance(failure, Failure)
            and failure.cause is Cause.REJECTED
            and failure.parameter in DISPENSABLE
        ):
            self._refused.add(failure.parameter)
            failure.at_once = True
        return failure


JsonStream: type[openai.AsyncStream[Json]] = openai.AsyncStream[object]  # type: ignore[assignment]


async def _drain(events: openai.AsyncStream[Json]) -> None:
    """Only a body that was read to its end leaves the connection reusable. The reply is safe either way."""
    with suppress(*FAULTS):
        async with asyncio.timeout(DRAIN_S):
            while await anext(events, None) is not None:
                pass


def _merged(base: Json, extra: Json) -> Json:
    nested = {
        key: _merged(base[key], value)
        for key, value in extra.items()
        if isinstance(value, dict) and isinstance(base.get(key), dict)
    }
    return base | extra | nested
