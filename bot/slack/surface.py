"""Slack as a turn sees it: input to admit, and a view to show."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from bot.agent.items import Decision, Item
from bot.agent.view import View
from bot.slack.api import SlackError
from bot.slack.incoming.admission import Admission
from bot.slack.outgoing.delivery import Delivery
from bot.slack.outgoing.presence import Presence
from bot.slack.outgoing.reply import Reply, metadata_of
from bot.slack.workspace import Workspace
from bot.store.entries import Post
from bot.store.journal import Journal


@dataclass(frozen=True)
class SlackSurface:
    workspace: Workspace
    admission: Admission
    presence: Presence
    native: bool

    async def admit(self, entry: Post | Decision, journal: Journal) -> Sequence[Item]:
        if isinstance(entry, Post):
            return await self.admission.post(entry, journal)
        return await self.admission.decision(entry, journal)

    async def show(self, view: View, journal: Journal) -> None:
        await Delivery(Reply.of(self.workspace, journal, view), self.presence, native=self.native).follow()

    async def apologise(self, journal: Journal, text: str) -> None:
        _, channel, thread = journal.conversation
        with suppress(SlackError):
            await self.workspace.api.call(
                "chat.postMessage", channel=channel, thread_ts=thread, text=text, metadata=metadata_of("")
            )
        await self.presence.end(journal)
