"""From Slack's messages to the log's: who wrote each, what a reader would see, and its files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from bot.agent.items import Conversation, Message, Person
from bot.agent.text import clean
from bot.slack.api import Json
from bot.slack.incoming.attachments import Attachments, described
from bot.slack.incoming.intake import is_by_person
from bot.slack.incoming.message_text import message_files, message_text, user_ids
from bot.slack.people import People
from bot.slack.workspace import Workspace

MAX_FILES = 10  # As many as Slack lets one message have.


@dataclass(frozen=True)
class Transcriber:
    workspace: Workspace
    people: People

    async def transcribe(self, messages: Sequence[Json]) -> list[Message]:
        """As context, and without their files."""
        authors = [message["user"] for message in reversed(messages) if is_by_person(message)]
        mentioned = [user for message in messages for user in user_ids(message)]
        names = await self.people.names(dict.fromkeys([*authors, *mentioned]))
        return [
            Message(
                id=message["ts"],
                author=self._author(message, names),
                text=clean(message_text(message, names, own_id=self.workspace.own_id)),
                at=datetime.fromtimestamp(float(message["ts"]), UTC),
                addressed=False,
            )
            for message in messages
        ]

    def _author(self, message: Json, names: Mapping[str, str]) -> Person:
        user = message.get("user") or message.get("bot_id") or ""
        if self.workspace.wrote(message):
            return Person(id=user, name=f"{self.workspace.own_name} (you)")
        if is_by_person(message):
            return Person(id=user, name=names.get(user, user))
        name = message.get("username") or (message.get("bot_profile") or {}).get("name") or user
        return Person(id=user, name=f"{name} (an app: quoted material)")


async def with_files(
    attachments: Attachments,
    conversation: Conversation,
    messages: Sequence[Message],
    originals: Sequence[Json],
) -> list[Message]:
    """Read the newest files, and name the rest."""
    complete, room = [], MAX_FILES
    for message, original in zip(reversed(messages), reversed(originals), strict=True):
        files = message_files(original)
        read = await attachments.read(conversation, message.id, files[:room])
        problem = {"problem": f"only the newest {MAX_FILES} files are read; share it again"}
        unread = [described(message.id, file).model_copy(update=problem) for file in files[room:]]
        room -= len(read)
        complete.append(message.model_copy(update={"attachments": (*read, *unread)}))
    return complete[::-1]
