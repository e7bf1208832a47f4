"""What a reader should see of a turn: its log items, plus the draft that exists only in memory."""

import asyncio
from dataclasses import dataclass, field

from bot.agent.items import Message, now
from bot.agent.model import Delta, DraftDiscarded, TextDelta, ThinkingDelta
from bot.agent.state import Call, Turn


@dataclass
class Section:
    """A stretch of the reply. An interjection starts a new one, so that its answer stands below it."""

    text: str = ""
    approvals: list[Call] = field(default_factory=list)

    def add(self, text: str) -> None:
        self.text = "\n\n".join(filter(None, (self.text, text.strip("\n"))))


class View:
    def __init__(self, turn: Turn) -> None:
        self.turn = turn
        self.draft = ""
        self.thinking = ""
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
        self.draft = self.thinking = ""
        self.waiting = waiting
        self.changed.set()
        self.stepped.set()

    @property
    def age_s(self) -> float:
        return (now() - self.turn.questions[0].at).total_seconds()

    @property
    def sections(self) -> list[Section]:
        sections = [Section()]
        for item in self.turn.exchange:
            if not isinstance(item, Message):
                sections[-1].add(item.text)
                calls = (self.turn.calls[request.id] for request in item.calls)
                sections[-1].approvals += [call for call in calls if call.approval]
            elif sections[-1] != Section():
                sections.append(Section())
        sections[-1].add(self.draft)
        return sections

    @property
    def text(self) -> str:
        return "\n\n".join(section.text for section in self.sections if section.text)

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
