"""The Bolt app. It acknowledges only after a listener has returned, so Slack resends what was not stored."""

import asyncio
import re
from contextlib import suppress

from slack_bolt.async_app import AsyncAck, AsyncApp
from slack_bolt.authorization import AuthorizeResult

from bot.agent.items import Conversation
from bot.slack.api import Json, SlackError, time_of
from bot.slack.help import PROMPTS
from bot.slack.home import Home
from bot.slack.incoming.clicks import Clicks
from bot.slack.incoming.intake import Intake
from bot.slack.methods import AGENT_SCOPE
from bot.slack.workspace import web_client

ACK_WITHIN_S = 2.5
ANYTHING = re.compile("")


def bolt_app(intake: Intake, clicks: Clicks, home: Home) -> AsyncApp:
    workspace, api, secret = intake.workspace, intake.workspace.api, intake.settings.slack_signing_secret

    async def authorize() -> AuthorizeResult:
        """Bolt's own would call Slack on the first event, and drop that event if the call failed."""
        return AuthorizeResult(enterprise_id=None, team_id=workspace.id, bot_user_id=workspace.own_id)

    app = AsyncApp(
        name="threadbot",  # Otherwise Bolt inspects the whole stack to find one.
        client=web_client(api.client.base_url, api.client.session),
        authorize=authorize,
        signing_secret=secret.get_secret_value() if secret else "unused in Socket Mode",
        process_before_response=True,
        ignoring_self_events_enabled=False,
        attaching_conversation_kwargs_enabled=False,
    )

    @app.event(ANYTHING)
    async def on_event(event: Json) -> None:
        async with asyncio.timeout(ACK_WITHIN_S):
            match event:
                case {"type": "message" | "app_mention"}:
                    await intake.receive(event)
                case {"type": "agent_session_stopped", "channel": channel, "thread_ts": thread}:
                    conversation = Conversation(workspace.id, channel, thread)
                    ts = event["event_ts"]
                    await intake.stop(conversation, event["user"], key=f"stop:{ts}", at=time_of(ts))
                case {"type": "app_home_opened", "tab": "home"}:
                    await home.show(event["user"])
                case {"type": "app_home_opened", "channel": channel} if AGENT_SCOPE in workspace.scopes:
                    prompts = [{"title": title, "message": text} for title, text in PROMPTS.items()]
                    with suppress(SlackError):
                        await api.attempt(
                            "assistant.threads.setSuggestedPrompts", channel_id=channel, prompts=prompts
                        )

    @app.action(ANYTHING)
    async def on_click(body: Json, ack: AsyncAck) -> None:
        await (home.click(body) if "view" in body else clicks.receive(body))
        await ack()

    return app
