"""A reply as it arrives. What was shown adds up to its text, and all of it can be stored."""

import codecs
import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from bot.agent.items import ModelReply, ToolCall, Usage
from bot.agent.model import Delta, DraftDiscarded, TextDelta, ThinkingDelta
from bot.models.errors import Cause, Failure

Json = dict[str, Any]
OPEN, CLOSE = "<think>", "</think>"


class Draft(ABC):
    """Each protocol reads its own events into one of these."""

    def __init__(self) -> None:
        self.deltas: list[Delta] = []  # Not yet shown.
        self.closed = False  # No further event matters.
        self.ending = ""  # Why the model stopped. A stream that never says was cut.
        self.usage = Usage()
        self._said: list[str] = []
        self._held = ""  # Possibly the start of a tag.
        self._in_think = False
        # JSON can split a surrogate pair between deltas. This holds the first half for the second.
        self._pairs = codecs.getincrementaldecoder("utf-16-le")("replace")

    @abstractmethod
    def read(self, event: Json) -> None: ...

    @abstractmethod
    def finish(self) -> ModelReply: ...

    @property
    def text(self) -> str:
        return "".join(self._said)

    def say(self, text: str) -> None:
        text = self._pairs.decode(text.encode("utf-16-le", "surrogatepass"))
        if text := text if self._said else self._after_think(text):
            self._show(text)

    def think(self, text: str) -> None:
        if text:
            self.deltas.append(ThinkingDelta(_storable(text)))

    def reply(self, calls: Sequence[tuple[str, str, str]], native: object) -> ModelReply:
        """Each call is the provider's id, a name and arguments."""
        if not self.ending:
            raise Failure(Cause.BROKEN, "no terminal event")
        if self._held.strip() and not self._in_think:
            self._show(self._held)
        self._drop_unopened_think()
        if self.ending == "content_filter" and not (self._said or calls):
            raise Failure(Cause.FILTERED)
        truncated = self.ending in ("length", "content_filter")
        made = [
            # A call that was cut before its arguments began must not run as one that has none.
            ToolCall(
                provider_id=_storable(id),
                name=_storable(name),
                arguments=_storable(arguments) or ("{" if truncated else "{}"),
            )
            for id, name, arguments in calls
        ]
        native = json.loads(_storable(json.dumps(native, ensure_ascii=False)))
        return ModelReply(
            text=self.text, calls=tuple(made), native=native, truncated=truncated, usage=self.usage
        )

    def _show(self, text: str) -> None:
        self._said.append(text)
        self.deltas.append(TextDelta(text))

    def _after_think(self, text: str) -> str:
        """A server with no reasoning parser leaves a <think> block at the start of the answer."""
        text, self._held = self._held + text, ""
        if not self._in_think:
            start = text.lstrip()
            if OPEN.startswith(start):
                self._held = text
                return ""
            if not start.startswith(OPEN):
                return text.lstrip("\n")
            self._in_think, text = True, start.removeprefix(OPEN)
        thought, closed, rest = text.partition(CLOSE)
        if not closed and CLOSE.startswith(tail := text[text.rfind("<") :]):
            thought, self._held = text.removesuffix(tail), tail
        self.think(thought)
        self._in_think = not closed
        return self._after_think(rest) if closed else ""

    def _drop_unopened_think(self) -> None:
        """Some templates open the block in the prompt. An answer that is about the tag is left alone."""
        thought, _, answer = self.text.partition(f"\n{CLOSE}\n")
        if answer.strip() and OPEN not in thought and thought.count("```") % 2 == 0:
            self._said.clear()
            self.deltas.append(DraftDiscarded())
            self._show(answer.lstrip("\n"))


def _storable(text: str) -> str:
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
