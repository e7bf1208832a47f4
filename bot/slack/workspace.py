"""The workspace that the bot is installed in, and who the bot is there."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from urllib.parse import urlsplit
from urllib.request import proxy_bypass

from aiohttp import ClientSession, ClientTimeout, TCPConnector
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from bot.agent.items import Conversation
from bot.config import Settings
from bot.errors import SetupError
from bot.slack.api import Api, Json, Refused, SlackError
from bot.slack.links import Link
from bot.store.budgets import Budgets

TIMEOUT = ClientTimeout(total=60, connect=5, sock_read=15)
START_PATIENCE_S = 10


@dataclass(frozen=True)
class Workspace:
    api: Api
    id: str
    name: str
    url: str
    enterprise_id: str
    own_id: str  # The bot as a user.
    own_name: str
    bot_id: str
    scopes: frozenset[str]  # Empty if Slack did not say.

    def conversation(self, channel: str, message: Json) -> Conversation:
        return Conversation(self.id, channel, message.get("thread_ts") or message["ts"])

    def wrote(self, message: Json) -> bool:
        return message.get("user") == self.own_id or message.get("bot_id") == self.bot_id

    def permalink(self, channel: str, message: Json) -> str:
        return Link(channel, message["ts"], message.get("thread_ts") or message["ts"]).url(self.url)


@asynccontextmanager
async def open_workspace(settings: Settings, budgets: Budgets) -> AsyncIterator[Workspace]:
    if not settings.slack_bot_token:
        raise SetupError("SLACK_BOT_TOKEN is not set. Run `threadbot setup`, or see .env.example.")
    async with ClientSession(
        timeout=TIMEOUT, connector=TCPConnector(limit=0, keepalive_timeout=60)
    ) as session:
        client = web_client(settings.slack_api_url, session, settings.slack_bot_token.get_secret_value())
        api = Api(client, budgets, settings.slack_rate_factor)
        try:
            me = await api.call("auth.test", patience_s=START_PATIENCE_S)
        except SlackError as error:
            raise start_failure(error, "SLACK_BOT_TOKEN", "OAuth & Permissions") from None
        if not me.get("bot_id"):
            raise SetupError("SLACK_BOT_TOKEN is not a bot's token. Copy the one that starts with xoxb-.")
        yield Workspace(
            api,
            id=me["team_id"],
            name=me["team"],
            url=me["url"],
            enterprise_id=me.get("enterprise_id") or "",
            own_id=me["user_id"],
            own_name=me["user"],
            bot_id=me["bot_id"],
            scopes=granted_scopes(me),
        )


def granted_scopes(response: AsyncSlackResponse) -> frozenset[str]:
    return frozenset(response.headers.get("x-oauth-scopes", "").replace(",", " ").split())


def web_client(url: str, session: ClientSession | None, token: str | None = None) -> AsyncWebClient:
    # The SDK's own retry would post a message twice.
    client = AsyncWebClient(token, base_url=url, session=session, retry_handlers=[])
    if proxy_bypass(urlsplit(url).hostname or ""):  # The SDK reads HTTPS_PROXY, but not NO_PROXY.
        client.proxy = None
    return client


def start_failure(error: SlackError, setting: str, page: str) -> SetupError:
    if isinstance(error, Refused):
        return SetupError(f"{setting}: Slack refused it ({error}). Copy it again from the app's {page} page.")
    return SetupError(f"Slack cannot be reached ({error}). Check the network and SLACK_API_URL.")
