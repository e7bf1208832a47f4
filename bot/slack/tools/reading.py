"""Tools that read Slack. Every refusal reads the same, so that none reveals what exists."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import Field

from bot.agent.items import Origin, now
from bot.agent.text import clip
from bot.agent.tool import CallContext, Output, Tool, ToolError, tool
from bot.slack.api import Refused, SlackError
from bot.slack.incoming.transcriber import Transcriber
from bot.slack.links import parse_permalink
from bot.slack.methods import SEARCH_SCOPE
from bot.slack.tools.history import History
from bot.slack.tools.visibility import Visibility
from bot.store.shared import Shared

CHANNEL_ID = re.compile(r"\b[CDG][A-Z0-9]{2,}\b")
UNREADABLE = (
    "That cannot be read from here. It may not exist, I may not have been invited to it, or someone who "
    "will see this answer may not have access to it. A private channel can be read in itself, or in a DM."
)
Moment = Annotated[datetime | None, Field(description="ISO 8601, in the asker's local time")]


def reading_tools(transcriber: Transcriber, visibility: Visibility, action_tokens: Shared) -> list[Tool]:
    workspace, api = transcriber.workspace, transcriber.workspace.api

    async def history(origin: Origin, channel: str) -> History:
        if not await visibility.allows(origin, channel):
            raise ToolError(UNREADABLE, type="not_allowed")
        return History(transcriber, channel, ZoneInfo(origin.asker.timezone))

    async def find(channel: str, origin: Origin) -> str:
        if found := CHANNEL_ID.search(channel):
            return found[0]
        if not (name := channel.strip("# ").lower()):
            return origin.conversation.channel
        async for page in api.pages(
            "users.conversations", "channels", types="public_channel,private_channel"
        ):
            for candidate in page:
                if candidate.get("name") == name:
                    return str(candidate["id"])
        raise ToolError(UNREADABLE, type="not_allowed")

    @tool(repeatable=True, timeout_s=120)
    async def read_channel(
        call: CallContext,
        channel: Annotated[str, Field(description="A channel's id or name. Empty for the present one")],
        since: Moment = None,
        before: Moment = None,
    ) -> Output:
        """Read a Slack channel's messages and threads, by default those of the last 24 hours.

        Cite with the permalinks, and say how much was covered."""
        zone = ZoneInfo(call.origin.asker.timezone)
        end = _local(before or now(), zone)
        start = _local(since, zone) if since else end - timedelta(days=1)
        with _plain_errors():
            return await (await history(call.origin, await find(channel, call.origin))).period(start, end)

    @tool(repeatable=True, timeout_s=120)
    async def read_message(call: CallContext, link: str) -> Output:
        """Open a link to a Slack message, and read that message and its thread."""
        if not (target := parse_permalink(link)):
            raise ToolError("That is not a link to a Slack message.", type="invalid_arguments")
        with _plain_errors():
            if found := await (await history(call.origin, target.channel)).message(target.ts, target.thread):
                return found
        raise ToolError(UNREADABLE, type="not_allowed")

    @tool(repeatable=True, timeout_s=120)
    async def search_slack(call: CallContext, query: str) -> Output:
        """Search messages in the workspace's public channels. Cite with the permalinks."""
        origin = call.origin
        if not (token := await action_tokens.get(f"{origin.conversation}:{origin.asker.id}")):
            raise ToolError(
                "Slack allows a search only for someone who has just mentioned me or sent me a DM."
            )
        with _plain_errors():
            found = await api.call(
                "assistant.search.context",
                query=query,
                action_token=token,
                context_channel_id=origin.conversation.channel,
            )
            messages = (found.get("results") or {}).get("messages") or []
            allowed = {
                id
                for id in {message["channel_id"] for message in messages}
                if await visibility.allows(origin, id)
            }
        hits = [
            f"{message.get('permalink')}\n{message.get('author_name')}: {clip(message['content'], 700)}"
            for message in messages
            if message["channel_id"] in allowed
        ]
        return Output(
            "\n\n".join(hits) or "Nothing was found.", transient=True
        )  # Slack forbids keeping them.

    return [read_channel, read_message, *([search_slack] if SEARCH_SCOPE in workspace.scopes else [])]


def _local(moment: datetime, zone: ZoneInfo) -> datetime:
    return moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except Refused:
        raise ToolError(UNREADABLE, type="not_allowed") from None
    except SlackError:
        raise ToolError("Slack is busy or not answering.", type="unavailable", retryable=True) from None
