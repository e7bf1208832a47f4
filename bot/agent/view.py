"""What a reader should see of a turn: its log items, plus the draft that exists only in memory."""

import asyncio

from bot.agent.items import Message, now
from bot.agent.model import Delta, DraftDiscarded, TextDelta, ThinkingDelta
from bot.agent.state import Call, Turn

# Text, a call that needed approval, or an interjection, whose answer must stand below it.
Part = str | Call | Message


class View:
    def __init__(self, turn: Turn) -> None:
        self.turn = turn
        self.draft = ""
        self.thinking = ""
        self.thoughts: list[str] = []  # The thinking of earlier steps. It is never stored.
        self.progress: dict[str, str] = {}  # By call id.
        self.waiting = False  # Nothing will change until a tool or a person acts.
        self.changed = asyncio.Event()
        self.stepped = asyncio.Event()  # Set by any change but a delta.

    def apply(self, delta: Delta) -> None:
        match delta:
            case TextDelta():
                self.draft += delta.text
            case ThinkingDelta():
                self.thinking += delta.text
            case DraftDiscarded():
                self.draft = self.thinking = ""
        self.changed.set()

    def step(self, *, waiting: bool = False) -> None:
        """The log has moved on, and holds whatever is kept of the draft."""
        if self.thinking.strip():
            self.thoughts.append(self.thinking.strip())
        self.draft = self.thinking = ""
        self.waiting = waiting
        self.changed.set()
        self.stepped.set()

    @property
    def age_s(self) -> float:
        return (now() - self.turn.questions[0].at).total_seconds()

    @property
    def parts(self) -> list[Part]:
        parts: list[Part] = []
        if self.turn.outcome == "withdrawn":
            return parts
        for item in self.turn.exchange:
            if not isinstance(item, Message):
                _add_text(parts, item.text)
                parts += (call for request in item.calls if (call := self.turn.calls[request.id]).approval)
            elif parts:
                parts.append(item)
        _add_text(parts, self.draft)
        return parts

    @property
    def text(self) -> str:
        return "\n\n".join(part for part in self.parts if isinstance(part, str))

    @property
    def thought(self) -> str:
        """The heading of the latest reasoning, or else its last line."""
        lines = self.thinking[-2000:].strip().splitlines()
        headings = [line for line in lines if line.startswith("**") and line.endswith("**")]
        return (headings or lines or [""])[-1].strip("*")

    @property
    def notices(self) -> list[str]:
        """What the reader must be told whatever the model says: unreadable files, memories, schedules."""
        files = (file for question in self.turn.questions for file in question.attachments)
        results = (call.result for call in self.turn.calls.values() if call.result)
        return [
            *(f"I could not read {file.name}: {file.problem}" for file in files if file.problem),
            *(result.notice for result in results if result.notice),
        ]

    @property
    def closing(self) -> str:
        ending = self.turn.ending
        return "" if not ending else "Stopped." if ending.outcome == "stopped" else ending.note


def _add_text(parts: list[Part], text: str) -> None:
    if not text.strip():
        return
    before = f"{parts.pop()}\n\n" if parts and isinstance(parts[-1], str) else ""
    parts.append(before + text.strip("\n"))
