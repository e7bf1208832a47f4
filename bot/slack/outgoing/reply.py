"""A turn's reply in Slack, and the receipt from which any process can take it up."""

from dataclasses import dataclass
from hashlib import blake2b
from typing import Any, NamedTuple

from pydantic import BaseModel
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from bot.agent.view import View
from bot.slack.api import Json, Refused, Throttled
from bot.slack.outgoing.pacing import Shown
from bot.slack.outgoing.render import progress_line, verdict
from bot.slack.workspace import Workspace
from bot.store.journal import Journal

EVENT_TYPE = "threadbot_reply"
CLOCK_SKEW_S = 60


def digest(value: object) -> str:
    return blake2b(repr(value).encode(), digest_size=8).hexdigest()


def metadata_of(turn_id: str) -> Json:
    """Goes on every message that the bot puts in a thread, so that a reply can be found again."""
    return {"event_type": EVENT_TYPE, "event_payload": {"turn": turn_id}}


class Frame(NamedTuple):
    """A view at one moment, with digests in place of what it shows."""

    words: str
    approvals: str
    progress: str
    final: bool = False

    @classmethod
    def of(cls, view: View) -> "Frame":
        approvals = [verdict(call) for call in view.turn.calls.values() if call.approval]
        return cls(digest(view.text), digest(approvals), digest(progress_line(view)), bool(view.turn.ending))


BLANK = Frame(digest(""), digest([]), digest(""))


class Stream(BaseModel):
    """What a live native stream holds."""

    began: float
    chars: int = 0
    digest: str = ""
    tasks: dict[str, str] = {}  # A digest of each card, by id.


class Receipt(BaseModel):
    pages: list[str] = []  # The `ts` of each message, in order.
    contents: dict[str, str] = {}  # A digest of what each holds, where that is known.
    posting: bool = False  # A post may have landed that `pages` lacks.
    stream: Stream | None = None
    plain: bool = False  # Slack refused the blocks.
    whole: bool = False  # A message was deleted or could not be edited, so nothing partial is shown again.
    closed: bool = False  # The thread takes no messages, and the asker has been told.
    shown: Shown = Shown()
    frame: Frame = BLANK


@dataclass
class Reply:
    workspace: Workspace
    journal: Journal
    view: View
    receipt: Receipt

    @classmethod
    def of(cls, workspace: Workspace, journal: Journal, view: View) -> "Reply":
        receipt = Receipt.model_validate_json(journal.note(view.turn.id) or "{}")
        if journal.unclean:  # Edits are not recorded one by one.
            receipt.contents, receipt.frame = {}, BLANK
            if receipt.stream:
                receipt.stream.digest = "unknown"
        receipt.posting |= view.turn.deliveries > 0  # The receipt went with the first delivery.
        return cls(workspace, journal, view, receipt)

    @property
    def holder(self) -> str:
        """The name under which this reply reserves its last write."""
        return f"{self.journal.conversation}:{self.view.turn.id}"

    @property
    def metadata(self) -> Json:
        return metadata_of(self.view.turn.id)

    async def save(self) -> None:
        await self.journal.save_note(self.view.turn.id, self.receipt.model_dump_json(exclude_defaults=True))

    async def send(self, method: str, *, reserved: bool = False, **arguments: Any) -> AsyncSlackResponse:
        holder, channel = self.holder if reserved else "", self.journal.conversation.channel
        guard = self.journal.confirm
        return await self.workspace.api.attempt(
            method, holder=holder, guard=guard, channel=channel, **arguments
        )

    async def open(self, method: str, **arguments: Any) -> str:
        """Add a message. The intent is stored first, so that whoever doubts the outcome looks."""

        async def intend() -> None:
            self.receipt.posting = True
            await self.save()
            await self.journal.confirm()

        _, channel, thread = self.journal.conversation
        try:
            posted = await self.workspace.api.attempt(
                method, guard=intend, channel=channel, thread_ts=thread, **arguments
            )
        except (Refused, Throttled):
            self.receipt.posting = False
            raise
        self.receipt.pages.append(posted["ts"])
        self.receipt.posting = False
        return str(posted["ts"])

    async def look(self) -> None:
        """Ask Slack which messages this reply has."""
        _, channel, thread = self.journal.conversation
        asked_at = self.view.turn.questions[0].at.timestamp()
        found: set[str] = set()
        try:
            pages = self.workspace.api.pages(
                "conversations.replies",
                "messages",
                channel=channel,
                ts=thread,
                oldest=f"{asked_at - CLOCK_SKEW_S:f}",
                include_all_metadata=True,
            )
            async for page in pages:
                found |= {message["ts"] for message in page if self._owns(message, asked_at)}
        except Refused as refusal:  # With no way to look, an answer that may be double beats none.
            if refusal.bad_token:
                raise
        self.receipt.pages = sorted(found.union(self.receipt.pages))
        self.receipt.posting = False
        await self.save()

    def _owns(self, message: Json, asked_at: float) -> bool:
        if not self.workspace.wrote(message) or message.get("files"):
            return False
        if metadata := message.get("metadata"):
            return bool(metadata.get("event_payload", {}).get("turn") == self.view.turn.id)
        # Only a stream has no metadata, and only until it is stopped, which is before the next turn begins.
        latest = self.view.turn.id == next(reversed(self.journal.state.turns), None)
        return latest and float(message["ts"]) > asked_at
