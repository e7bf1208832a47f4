"""Sort Slack's message events and store those that matter. Each is keyed on its post, not on its delivery."""

import re
import time
from dataclasses import dataclass
from datetime import datetime

from bot.agent.items import Conversation, Stop
from bot.config import Settings
from bot.slack.access import refusal
from bot.slack.api import Json, time_of
from bot.slack.incoming.message_text import speaks_to_other
from bot.slack.methods import SEARCH_SCOPE
from bot.slack.people import People
from bot.slack.workspace import Workspace
from bot.store.conversations import Conversations
from bot.store.entries import Deleted, Post
from bot.store.shared import Shared

SUBTYPES = {None, "file_share", "thread_broadcast", "me_message", "bot_message"}
SYSTEM_USERS = {"USLACK", "USLACKBOT"}
TOKEN_FIELDS = {"action_token", "assistant_thread"}
LATE_S = 3600  # For this long after a post, its own event may still be on the way.


def is_content(message: Json) -> bool:
    """As opposed to a notice that someone joined, set the topic and so on."""
    return message.get("subtype") in SUBTYPES


def is_by_person(message: Json) -> bool:
    user = message.get("user")
    return bool(user) and user not in SYSTEM_USERS and not message.get("bot_id")


@dataclass(frozen=True)
class Intake:
    workspace: Workspace
    conversations: Conversations
    people: People
    action_tokens: Shared
    settings: Settings

    async def receive(self, event: Json) -> None:
        channel, before = event["channel"], event.get("previous_message") or {}
        match event:
            case {"subtype": "message_deleted", "deleted_ts": ts}:
                await self._deleted(channel, before | {"ts": ts})
            case {"subtype": "message_changed", "message": {"subtype": "tombstone", "ts": ts}}:
                await self._deleted(channel, before | {"ts": ts})  # A root that had replies.
            case {"subtype": "message_changed", "message": message}:
                await self._changed(channel, message, before)
            case {"type": "app_mention", "edited": _} if not _may_be_late(event):
                pass  # A correction of an old question must not ask it again.
            case _:
                await self.posted(channel, event)

    async def posted(self, channel: str, message: Json) -> None:
        if not is_content(message) or self.workspace.wrote(message):
            return
        conversation, ts = self.workspace.conversation(channel, message), message["ts"]
        in_thread, key = conversation.thread != ts, f"post:{ts}"
        command = self.bare_words(message) if in_thread else None
        if command == "stop":
            await self.stop(conversation, message["user"], key=key, at=time_of(ts))
        elif command == "mute":
            await self._submit(conversation, message, key=key)
        elif self._summons(conversation, message):
            await self._submit(conversation, message, key=key, explicit=True, asks=True)
        elif in_thread:
            aside = speaks_to_other(message.get("text") or "", self.workspace.own_id)
            await self._submit(conversation, message, key=key, asks=is_by_person(message) and not aside)

    async def stop(
        self, conversation: Conversation, user: str, *, key: str, at: datetime | None = None
    ) -> None:
        """A stop is checked here and not under the lease, because it must not wait its turn."""
        if not await self.conversations.exists(conversation):
            return
        if words := refusal(self.settings, await self.people.get(user), conversation.channel):
            await self.workspace.api.tell_privately(user, conversation.channel, conversation.thread, words)
        else:
            await self.conversations.submit(conversation, Stop(by=user, at=at), key=key)

    def bare_words(self, message: Json) -> str | None:
        """A person's message as a command would be spelled. None if it holds more than text."""
        more_than_text = message.get("files") or message.get("attachments") or not message.get("text")
        if more_than_text or not is_by_person(message):
            return None
        words, mentions = self._mention.subn("", message["text"])
        return words.strip(" \xa0\n.,:!?").lower() or ("" if mentions else None)

    async def _changed(self, channel: str, message: Json, before: Json) -> None:
        # A new reply or a link preview also counts as a change. Only apps change their own attachments.
        parts = ("text", "blocks", "files", "edited" if is_by_person(message) else "attachments")
        same = all(message.get(part) == before.get(part) for part in parts)
        same &= len(message.get("attachments") or ()) >= len(before.get("attachments") or ())
        if same or not is_content(message) or self.workspace.wrote(message):
            return
        conversation = self.workspace.conversation(channel, message)
        edit = message.get("edited")
        if edit and self._summons(conversation, message) and not self._summons(conversation, before):
            key = f"edit:{message['ts']}:{edit['ts']}"
            await self._submit(conversation, message, key=key, explicit=True, asks=True, edit=True)
            return
        if edit and _may_be_late(message):  # If it is, this version takes its key, and so its place.
            await self.posted(channel, message)
        await self._submit(conversation, message, edit=True)

    async def _deleted(self, channel: str, message: Json) -> None:
        if self.workspace.wrote(message):
            return
        conversation, ts = self.workspace.conversation(channel, message), message["ts"]
        forestall = self._summons(conversation, message) and _may_be_late(message)
        await self.conversations.submit(conversation, Deleted(id=ts), key=f"deleted:{ts}", create=forestall)

    async def _submit(
        self,
        conversation: Conversation,
        message: Json,
        *,
        key: str = "",
        explicit: bool = False,
        asks: bool = False,
        edit: bool = False,
    ) -> None:
        # Slack's search acts for a person only with the token of one of their messages.
        token = message.get("action_token") or (message.get("assistant_thread") or {}).get("action_token")
        if token and SEARCH_SCOPE in self.workspace.scopes:
            await self.action_tokens.set(token, f"{conversation}:{message.get('user')}")
        kept = {name: value for name, value in message.items() if name not in TOKEN_FIELDS}
        post = Post(id=message["ts"], message=kept, explicit=explicit, asks=asks, edit=edit)
        await self.conversations.submit(conversation, post, key=key, create=explicit)

    def _summons(self, conversation: Conversation, message: Json) -> bool:
        mentions = self._mention.search(message.get("text") or "")
        return is_by_person(message) and bool(conversation.direct or mentions)

    @property
    def _mention(self) -> re.Pattern[str]:
        return re.compile(rf"<@{self.workspace.own_id}(\|[^<>]*)?>")


def _may_be_late(message: Json) -> bool:
    return time.time() - float(message["ts"]) < LATE_S
