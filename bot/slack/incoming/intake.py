"""Sort Slack's message events and store those that matter. Each is keyed on its post, not on its delivery."""

import re
from dataclasses import dataclass

from bot.agent.items import Conversation, Mute, Stop
from bot.config import Settings
from bot.slack.access import refusal
from bot.slack.api import Json
from bot.slack.incoming.message_text import speaks_to_other
from bot.slack.methods import SEARCH_SCOPE
from bot.slack.people import People
from bot.slack.workspace import Workspace
from bot.store.conversations import Conversations
from bot.store.entries import Deleted, Post
from bot.store.shared import Shared

SUBTYPES = {None, "file_share", "thread_broadcast", "me_message", "bot_message"}
SYSTEM_USERS = {"USLACK", "USLACKBOT"}
COMMANDS: dict[str, Stop | Mute] = {"stop": Stop(), "mute": Mute()}
MUTED = "Muted. I will stay out of this thread until someone mentions me."


def is_content(message: Json) -> bool:
    """As opposed to a notice that someone joined, set the topic and so on."""
    return message.get("subtype") in SUBTYPES


def is_by_person(message: Json) -> bool:
    user = message.get("user")
    return bool(user) and user not in SYSTEM_USERS and not message.get("bot_id")


def bare_words(message: Json, own_id: str) -> str | None:
    """A message's text as a command would be spelled. None if it holds more than text."""
    if message.get("files") or message.get("attachments"):
        return None
    return re.sub(rf"<@{own_id}(\|[^>]*)?>", "", message.get("text") or "").strip(" \xa0\n.,:!?").lower()


@dataclass(frozen=True)
class Intake:
    workspace: Workspace
    conversations: Conversations
    people: People
    action_tokens: Shared
    settings: Settings

    async def receive(self, event: Json) -> None:
        match event.get("subtype"):
            case "message_changed":
                await self._changed(event["channel"], event["message"], event.get("previous_message") or {})
            case "message_deleted":
                was = event.get("previous_message") or {}
                await self._deleted(event["channel"], was | {"ts": event["deleted_ts"]})
            case _ if not (
                event["type"] == "app_mention" and "edited" in event
            ):  # That comes as a change too.
                await self.posted(event["channel"], event)

    async def posted(self, channel: str, message: Json) -> None:
        if not is_content(message) or self.workspace.wrote(message):
            return
        conversation, ts = self.workspace.conversation(channel, message), message["ts"]
        own_id, by_person, in_thread = self.workspace.own_id, is_by_person(message), conversation.thread != ts
        explicit = by_person and (conversation.direct or self._mentions(message))
        if by_person and in_thread and (command := COMMANDS.get(bare_words(message, own_id) or "")):
            await self.command(conversation, message["user"], command, key=f"post:{ts}")
        elif explicit or in_thread:
            asks = explicit or (by_person and not speaks_to_other(message.get("text") or "", own_id))
            message = await self._without_action_token(conversation, message)
            post = Post(id=ts, message=message, explicit=explicit, asks=asks)
            await self.conversations.submit(conversation, post, key=f"post:{ts}", create=explicit)

    async def command(self, conversation: Conversation, user: str, command: Stop | Mute, *, key: str) -> None:
        if not await self.conversations.exists(conversation):
            return
        words = refusal(self.settings, await self.people.get(user), conversation.channel)
        if not words:
            await self.conversations.submit(conversation, command, key=key)
            words = MUTED if isinstance(command, Mute) else ""
        if words:
            await self.workspace.api.tell_privately(user, conversation.channel, conversation.thread, words)

    async def _changed(self, channel: str, message: Json, before: Json) -> None:
        if message.get("subtype") == "tombstone":
            return await self._deleted(channel, message)
        # A link preview or a new reply also counts as a change.
        same = all(message.get(part) == before.get(part) for part in ("text", "blocks", "files"))
        if same or not is_content(message) or self.workspace.wrote(message):
            return None
        summons = is_by_person(message) and self._mentions(message) and not self._mentions(before)
        post = Post(id=message["ts"], message=message, explicit=summons, asks=summons, edit=True)
        key = f"edit:{message['ts']}:{message['edited']['ts']}" if summons and "edited" in message else ""
        conversation = self.workspace.conversation(channel, message)
        await self.conversations.submit(conversation, post, key=key, create=summons)
        return None

    async def _deleted(self, channel: str, message: Json) -> None:
        if not self.workspace.wrote(message):
            conversation, ts = self.workspace.conversation(channel, message), message["ts"]
            await self.conversations.submit(conversation, Deleted(id=ts), key=f"deleted:{ts}")

    def _mentions(self, message: Json) -> bool:
        return bool(re.search(rf"<@{self.workspace.own_id}[|>]", message.get("text") or ""))

    async def _without_action_token(self, conversation: Conversation, message: Json) -> Json:
        """Slack's search acts for a person only with the token of one of their messages."""
        token = message.get("action_token") or (message.get("assistant_thread") or {}).get("action_token")
        if token and SEARCH_SCOPE in self.workspace.scopes:
            await self.action_tokens.set(token, f"{conversation}:{message.get('user')}")
        return {
            name: value for name, value in message.items() if name not in ("action_token", "assistant_thread")
        }
