"""The only changes ever made to stored items: a message is corrected or erased, with what was made of it."""

from collections.abc import Callable, Sequence

from bot.agent.items import Erased, Item, Message, ModelReply, Summary, ToolResult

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
                changes[position] = blanked(item)
            case Summary() if changes and min(changes) < item.covers:
                changes[position] = Erased()
    return changes


def blanked(result: ToolResult) -> ToolResult:
    return ToolResult(call_id=result.call_id, status=result.status, text="[This result was not kept.]")


def file_ids(items: Sequence[Item]) -> set[str]:
    return {file.id for item in items if isinstance(item, Message) for file in item.attachments}


def resume_at(log: Sequence[Item]) -> int:
    return next((item.resume_at for item in reversed(log) if isinstance(item, Summary)), 0)
