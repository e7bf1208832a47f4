"""What a conversation's log holds. These records are the storage format: add to them, never rename."""

from datetime import UTC, datetime
from typing import Annotated, Literal, NamedTuple, Self
from uuid import uuid4

from pydantic import BaseModel, ConfigDict, Field, JsonValue

TERMINAL = "terminal"


def now() -> datetime:
    return datetime.now(UTC)


def new_id() -> str:
    return uuid4().hex[:20]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class Conversation(NamedTuple):
    """A thread: where questions are asked and where their answers will be seen."""

    workspace: str
    channel: str
    thread: str

    def __str__(self) -> str:
        return ":".join(self)

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(*text.split(":", 2))

    @property
    def direct(self) -> bool:
        """Whether one person is alone here with the bot."""
        return self.workspace == TERMINAL or self.channel.startswith("D")


class Person(Record):
    id: str
    name: str
    timezone: str = "UTC"
    team: str = ""  # Their own workspace, which need not be the conversation's.


class Origin(Record):
    """On whose behalf a model request or a tool call is made."""

    conversation: Conversation
    asker: Person
    scheduled: bool = False


class Attachment(Record):
    """A file on a message. Its bytes and its whole text are stored beside the log, under `id`."""

    id: str
    name: str
    image_type: str = ""  # The media type, if this is a picture that a model can be shown.
    excerpt: str = ""
    length: int = 0  # Characters in the whole text.
    problem: str = ""  # Why it could not be read.
    forwarded: bool = False


class Message(Record):
    kind: Literal["message"] = "message"
    id: str = Field(default_factory=new_id)
    author: Person
    text: str
    at: datetime = Field(default_factory=now)
    addressed: bool = True  # False for what people say among themselves, which is only context.
    scheduled: bool = False
    own: bool = False  # The bot's own, read back from Slack.
    deleted: bool = False
    revision: float = 0  # When it was last edited. Edits can arrive out of order.
    attachments: tuple[Attachment, ...] = ()

    def erased(self) -> "Message":
        """What stays of a deleted message: its place in the log, which its turn is built on."""
        nobody = Person(id="", name="")
        return Message(id=self.id, author=nobody, text="", at=self.at, addressed=self.addressed, deleted=True)


class ToolCall(Record):
    id: str = Field(default_factory=lambda: f"call_{new_id()}")
    provider_id: str = ""  # Providers repeat and omit ids, so nothing is keyed on theirs.
    name: str
    arguments: str  # As the model wrote them: not necessarily JSON.


class Usage(Record):
    input_tokens: int = 0  # Cached ones included.
    cached_tokens: int = 0
    output_tokens: int = 0


class ModelReply(Record):
    kind: Literal["model_reply"] = "model_reply"
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    model: str = ""
    source: str = ""  # Protocol, endpoint and model. Only the same source gets `native` back.
    native: JsonValue = None  # What that source needs replayed, such as sealed reasoning.
    citations: tuple[str, ...] = ()  # URLs that the provider's own search found.
    truncated: bool = False
    usage: Usage = Usage()


class ApprovalAsked(Record):
    kind: Literal["approval_asked"] = "approval_asked"
    call_id: str
    deadline: datetime


class Decision(Record):
    kind: Literal["decision"] = "decision"
    call_id: str
    approved: bool
    by: Person


class Dispatched(Record):
    kind: Literal["dispatched"] = "dispatched"
    call_id: str
    deadline: datetime


Status = Literal["ok", "failed", "denied", "cancelled", "unknown"]


class ToolResult(Record):
    kind: Literal["tool_result"] = "tool_result"
    call_id: str
    status: Status
    text: str
    notice: str = ""  # Shown under the answer, whatever the model says.
    external: bool = False  # The text is a page's or a search's, so the model did not compose its URLs.
    transient: bool = False  # The text is erased when the turn ends.
    duration_s: float = 0


class Stop(Record):
    kind: Literal["stop"] = "stop"
    by: str = ""  # A person's id.
    at: datetime | None = None  # By Slack's clock. One that is delivered late must not stop a later turn.


class Mute(Record):
    kind: Literal["mute"] = "mute"


class Overflowed(Record):
    """The model refused a history of about this size as too long."""

    kind: Literal["overflowed"] = "overflowed"
    tokens: int


class Summary(Record):
    kind: Literal["summary"] = "summary"
    text: str
    covers: int  # It stands for every item before this position.
    resume_at: int  # The log can be folded from here on, without what precedes.
    muted: bool = False


Outcome = Literal["answered", "stopped", "withdrawn", "failed"]


class TurnEnded(Record):
    kind: Literal["turn_ended"] = "turn_ended"
    outcome: Outcome
    note: str = ""  # For the reader, in plain words.
    carried: tuple[str, ...] = ()  # The ids of questions that it leaves for the next turn.


class Delivered(Record):
    kind: Literal["delivered"] = "delivered"
    turn: str


class Misdelivered(Record):
    """A process that had lost its lease may have written to this turn's reply."""

    kind: Literal["misdelivered"] = "misdelivered"
    turn: str


class Erased(Record):
    """Keeps the position of an item that is gone."""

    kind: Literal["erased"] = "erased"


AnyItem = (
    Message
    | ModelReply
    | ApprovalAsked
    | Decision
    | Dispatched
    | ToolResult
    | Stop
    | Mute
    | Overflowed
    | Summary
    | TurnEnded
    | Delivered
    | Misdelivered
    | Erased
)
Item = Annotated[AnyItem, Field(discriminator="kind")]
