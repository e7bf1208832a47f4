"""State is a fold over the log, so a restart, an approval and an interjection all take the ordinary path."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from itertools import takewhile

from bot.agent.items import (
    ApprovalAsked,
    Conversation,
    Decision,
    Delivered,
    Dispatched,
    Item,
    Message,
    Misdelivered,
    ModelReply,
    Mute,
    Origin,
    Outcome,
    Overflowed,
    Person,
    Stop,
    Summary,
    ToolCall,
    ToolResult,
    TurnEnded,
)
from bot.agent.text import clean
from bot.agent.tool import ToolError, parse_arguments


@dataclass
class Call:
    """A tool call and what has become of it."""

    request: ToolCall
    origin: Origin
    approval: ApprovalAsked | None = None
    decision: Decision | None = None
    dispatch: Dispatched | None = None
    result: ToolResult | None = None
    superseded: bool = False  # The asker wrote again instead of deciding.

    @property
    def id(self) -> str:
        return self.request.id

    @property
    def arguments(self) -> str:
        """Exactly what would run, laid out for a person."""
        try:
            arguments = parse_arguments(self.request)
        except ToolError:
            return self.request.arguments
        match list(arguments.items()):
            case [(name, str(text))] if name.isidentifier():
                return clean(f"{name}:\n{text}" if "\n" in text else f"{name}: {text}")
        return clean(json.dumps(arguments, indent=2, ensure_ascii=False))

    @property
    def awaits_decision(self) -> bool:
        return bool(self.approval and not (self.decision or self.result or self.superseded))

    @property
    def deadline(self) -> datetime | None:
        if self.dispatch:
            return self.dispatch.deadline
        return self.approval.deadline if self.approval and not self.decision else None


@dataclass
class Turn:
    """From a question to its final answer."""

    id: str  # That of its first question.
    exchange: list[Message | ModelReply] = field(default_factory=list)
    calls: dict[str, Call] = field(default_factory=dict)
    overflows: list[Overflowed] = field(default_factory=list)
    stop: Stop | None = None
    ending: TurnEnded | None = None
    deliveries_due: int = 1
    deliveries: int = 0

    @property
    def questions(self) -> list[Message]:
        return [item for item in self.exchange if isinstance(item, Message)]

    @property
    def unheard(self) -> list[Message]:
        """The questions that have come since the model last replied."""
        newest = takewhile(lambda item: isinstance(item, Message), reversed(self.exchange))
        return self.questions[len(self.questions) - len(list(newest)) :]

    @property
    def asker(self) -> Person:
        """A turn belongs to whoever began it. Others can add to it, but cannot take it over."""
        return min(self.questions, key=lambda question: question.deleted).author

    @property
    def withdrawn(self) -> bool:
        """Whether all that it has been answering was deleted."""
        heard = self.questions[: len(self.questions) - len(self.unheard)]
        return all(question.deleted for question in heard or self.questions)

    @property
    def outcome(self) -> Outcome | None:
        return self.ending.outcome if self.ending else None

    @property
    def replies(self) -> list[ModelReply]:
        return [item for item in self.exchange if isinstance(item, ModelReply)]

    @property
    def open_calls(self) -> list[Call]:
        return [call for call in self.calls.values() if not call.result]

    @property
    def undecided(self) -> list[Call]:
        return [call for call in self.calls.values() if call.awaits_decision]


class State:
    def __init__(self, conversation: Conversation, items: Iterable[Item] = (), start: int = 0) -> None:
        self.conversation = conversation
        self.start = start  # The position in the log of items[0]; what precedes it is summarised.
        self.items: list[Item] = []
        self.messages: dict[str, Message] = {}
        self.turns: dict[str, Turn] = {}
        self.turn: Turn | None = None  # The one under way.
        self.summary: Summary | None = None
        self.muted = False
        self.rests = [start]  # Positions at which no turn was under way.
        for item in items:
            self.apply(item)

    @property
    def end(self) -> int:
        return self.start + len(self.items)

    @property
    def origin(self) -> Origin:
        assert self.turn
        scheduled = any(question.scheduled for question in self.turn.questions)
        return Origin(conversation=self.conversation, asker=self.turn.asker, scheduled=scheduled)

    @property
    def undelivered(self) -> Turn | None:
        owed = (turn for turn in self.turns.values() if turn.ending and turn.deliveries < turn.deliveries_due)
        return next(owed, None)

    def open_call(self, call_id: str) -> Call | None:
        call = self.turn.calls.get(call_id) if self.turn else None
        return call if call and not call.result else None

    def apply(self, item: Item) -> None:
        self.items.append(item)
        match item:
            case Message():
                self._hear(item)
            case Mute():
                self.muted = True
            case Summary():
                self.summary, self.muted = item, item.muted
            case Delivered() if item.turn in self.turns:
                self.turns[item.turn].deliveries += 1
            case Misdelivered() if item.turn in self.turns:
                self.turns[item.turn].deliveries_due += 1
            case _ if self.turn:
                self._advance(self.turn, item)
        if not self.turn:
            self.rests.append(self.end)

    def _hear(self, message: Message) -> None:
        self.messages[message.id] = message
        if not message.addressed:
            return
        self.muted = self.muted and message.scheduled
        if not self.turn:
            self.turn = self.turns[message.id] = Turn(message.id)
        self.turn.exchange.append(message)
        for call in self.turn.open_calls:
            if call.awaits_decision and call.origin.asker.id == message.author.id and not message.scheduled:
                call.superseded = True

    def _advance(self, turn: Turn, item: Item) -> None:
        match item:
            case ModelReply():
                turn.exchange.append(item)
                turn.calls |= {request.id: Call(request, self.origin) for request in item.calls}
            case ApprovalAsked() if call := self.open_call(item.call_id):
                call.approval = item
            case Decision() if (call := self.open_call(item.call_id)) and call.awaits_decision:
                call.decision = item
            case Dispatched() if call := self.open_call(item.call_id):
                call.dispatch = item
            case ToolResult() if call := self.open_call(item.call_id):
                call.result = item
            case Overflowed():
                turn.overflows.append(item)
            case Stop():
                turn.stop = item
            case TurnEnded():
                turn.ending, self.turn = item, None
                for id in item.carried:
                    turn.exchange.remove(self.messages[id])
                    self._hear(self.messages[id])
