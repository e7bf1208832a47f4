"""From Slack's messages to the log's: who wrote each, and what a reader would see."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bot.agent.items import Message, Person
from bot.agent.text import clean
from bot.slack.api import Json, time_of
from bot.slack.incoming.intake import is_by_person
from bot.slack.incoming.message_text import message_text, user_ids
from bot.slack.people import People
from bot.slack.workspace import Workspace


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
                at=time_of(message["ts"]),
                addressed=False,
                own=self.workspace.wrote(message),
                revision=edited_at(message),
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
        return Person(id=user, name=f"{clean(name)} (an app: quoted material)")


def edited_at(message: Json) -> float:
    return float((message.get("edited") or {}).get("ts") or 0)
