"""The contract of a model: a request goes in, events come out, and the last event is the whole reply."""

from collections.abc import AsyncGenerator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from bot.agent.items import Attachment, ModelReply, Origin, ToolResult
from bot.agent.tool import ToolSpec


@dataclass(frozen=True, slots=True)
class UserText:
    text: str
    images: tuple[Attachment, ...] = ()


@dataclass(frozen=True, slots=True)
class Request:
    origin: Origin
    instructions: str
    history: Sequence[UserText | ModelReply | ToolResult]  # Each call is followed by its result.
    tools: Sequence[ToolSpec] = ()
    may_call: bool = True
    images: Mapping[str, bytes] = field(default_factory=dict)  # By attachment id. Others are not sent.


@dataclass(frozen=True, slots=True)
class TextDelta:
    text: str


@dataclass(frozen=True, slots=True)
class ThinkingDelta:
    """Reasoning or commentary: shown as progress, never as the answer."""

    text: str


@dataclass(frozen=True, slots=True)
class DraftDiscarded:
    """What has been streamed so far is void, and the reply starts again."""


Delta = TextDelta | ThinkingDelta | DraftDiscarded
ModelEvent = Delta | ModelReply


class Model(Protocol):
    def stream(self, request: Request) -> AsyncGenerator[ModelEvent, None]:
        """Yield deltas and then one ModelReply, or raise ModelError."""


class ModelError(Exception):
    """No reply is to be had. The message is for the thread: our own plain words, never a provider's."""


class ContextOverflow(ModelError):
    """A shorter history may be accepted."""

    def __init__(self) -> None:
        super().__init__("That is more text than the model can read at once. Please try a shorter message.")
