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
from bot.slack.api import Json, Refused, SlackError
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
NO_TOKEN = "Slack allows a search only for someone who has just mentioned me or sent me a DM."
Moment = Annotated[datetime | None, Field(description="ISO 8601, in the asker's local time")]


def reading_tools(transcriber: Transcriber, visibility: Visibility, action_tokens: Shared) -> list[Tool]:
    workspace, api = transcriber.workspace, transcriber.workspace.api

    async def history(origin: Origin, channel: str) -> History:
        """`channel` is an id or a name, and a name can look like an id: #GDPR."""
        id = CHANNEL_ID.search(channel.strip("# ") or origin.conversation.channel)
        if id and await visibility.allows(origin, id[0]):
            return History(transcriber, id[0], ZoneInfo(origin.asker.timezone))
        if (named := await id_of(channel)) and await visibility.allows(origin, named):
            return History(transcriber, named, ZoneInfo(origin.asker.timezone))
        raise ToolError(UNREADABLE, type="not_allowed")

    async def id_of(name: str) -> str | None:
        kinds = "public_channel,private_channel"
        async for page in api.pages("users.conversations", "channels", types=kinds):
            for channel in page:
                if channel.get("name") == name.strip("# ").lower():
                    return str(channel["id"])
        return None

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
        if start >= end:
            raise ToolError("`since` must be earlier than `before`, and than now.", type="invalid_arguments")
        with _plain_errors():
            return await (await history(call.origin, channel)).period(start, end)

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
            raise ToolError(NO_TOKEN, type="not_allowed")
        with _plain_errors(refused=NO_TOKEN):
            found = await api.call(
                "assistant.search.context",
                query=query,
                action_token=token,
                context_channel_id=origin.conversation.channel,
            )
            hits = [hit for hit in (found.get("results") or {}).get("messages") or [] if not _in(origin, hit)]
            channels = {hit["channel_id"] for hit in hits}
            allowed = {channel for channel in channels if await visibility.allows(origin, channel)}
        text = "\n\n".join(
            f"{hit.get('permalink')}\n{hit.get('author_name')}: {clip(hit['content'], 700)}"
            for hit in hits
            if hit["channel_id"] in allowed
        )
        return Output(text or "Nothing was found.", transient=True)  # Slack forbids keeping them.

    return [read_channel, read_message, *([search_slack] if SEARCH_SCOPE in workspace.scopes else [])]


def _in(origin: Origin, hit: Json) -> bool:
    """Whether a search result is from the present thread, as the question itself tends to be."""
    link = parse_permalink(hit.get("permalink") or "")
    return bool(link and (link.channel, link.thread) == origin.conversation[1:])


def _local(moment: datetime, zone: ZoneInfo) -> datetime:
    return moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)


@contextmanager
def _plain_errors(refused: str = UNREADABLE) -> Iterator[None]:
    try:
        yield
    except Refused:
        raise ToolError(refused, type="not_allowed") from None
    except SlackError:
        raise ToolError("Slack is busy or not answering.", type="unavailable", retryable=True) from None
