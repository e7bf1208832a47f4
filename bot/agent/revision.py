"""The only changes ever made to stored items: corrections, and erasing what may not be kept."""

from collections.abc import Callable, Sequence

from bot.agent.items import Erased, Item, Message, ModelReply, Summary, ToolResult
from bot.agent.state import State, Turn

Revision = Callable[[Message], Message | Erased]


def revise(log: Sequence[Item], revision: Revision) -> dict[int, Item]:
    """The replacements, by position, in a whole log."""
    changes: dict[int, Item] = {}
    lost_files: set[str] = set()
    readers: set[str] = set()
    for position, item in enumerate(log):
        match item:
            case Message() if (revised := revision(item)) != item:
                changes[position] = revised
                lost_files |= file_ids([item]) - file_ids([revised])
            case ModelReply():
                readers |= {call.id for call in item.calls if any(id in call.arguments for id in lost_files)}
            case ToolResult() if item.call_id in readers:
                changes[position] = _blanked(item)
            case Summary() if changes and min(changes) < item.covers:
                changes[position] = Erased()
    return changes


def leftovers(state: State, delivered: Turn) -> dict[int, Item]:
    """What must not outlast a turn: transient results, and all that was made of a deleted question."""
    withdrawn = delivered.outcome == "withdrawn"
    changes: dict[int, Item] = {}
    for position, item in enumerate(state.items, state.start):
        match item:
            case ModelReply() if withdrawn and any(item is reply for reply in delivered.replies):
                changes[position] = Erased()
            case ToolResult() if item.call_id in delivered.calls and (withdrawn or item.transient):
                changes[position] = _blanked(item)
    return changes


def _blanked(result: ToolResult) -> ToolResult:
    return ToolResult(call_id=result.call_id, status=result.status, text="[This result was not kept.]")


def file_ids(items: Sequence[Item]) -> set[str]:
    return {file.id for item in items if isinstance(item, Message) for file in item.attachments}


def resume_at(log: Sequence[Item]) -> int:
    return next((item.resume_at for item in reversed(log) if isinstance(item, Summary)), 0)
