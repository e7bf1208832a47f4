"""What an inbox holds: items on their way to the log, and input that the turn has yet to interpret."""

import json
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, TypeAdapter

from bot.agent.items import Decision, Item, Message, Misdelivered, Record, Stop, ToolResult
from bot.agent.text import clean


def _storable(message: dict[str, Any]) -> Any:
    return json.loads(clean(json.dumps(message, ensure_ascii=False)))


class Post(Record):
    """A Slack message as it came. Names and files are looked up later, so that storing it is quick."""

    kind: Literal["post"] = "post"
    id: str
    message: Annotated[dict[str, Any], AfterValidator(_storable)]
    explicit: bool  # A person's mention or DM.
    asks: bool  # Explicit, or a person's reply that is not aimed at someone else.
    edit: bool = False


class Deleted(Record):
    kind: Literal["deleted"] = "deleted"
    id: str


class Progress(Record):
    """A running tool's latest words: shown, never logged."""

    kind: Literal["progress"] = "progress"
    call_id: str
    text: str


Entry = Annotated[
    Post | Deleted | Progress | Message | Decision | ToolResult | Stop | Misdelivered,
    Field(discriminator="kind"),
]

ENTRY: TypeAdapter[Entry] = TypeAdapter(Entry)
ITEM: TypeAdapter[Item] = TypeAdapter(Item)
