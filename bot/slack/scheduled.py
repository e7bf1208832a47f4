"""Start a schedule's turn when its timer fires. Every step can be repeated, so a run happens once."""

import logging
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from bot.agent.items import Conversation, Message, now
from bot.slack.access import refusal
from bot.slack.api import Refused, SlackError
from bot.slack.incoming.intake import Intake
from bot.slack.outgoing.markup import escape
from bot.slack.threads import read_one
from bot.slack.tools.visibility import members
from bot.store.schedules import Schedule, Schedules, run_after

EVENT_TYPE = "threadbot_schedule"
CLAIM_S = 10
PATIENCE = timedelta(hours=12)
CLOSED = {"channel_not_found", "not_in_channel", "is_archived", "is_inactive", "restricted_action"}

log = logging.getLogger(__name__)


class NotYet(Exception):
    """Another process is at it. The timer will try again."""


@dataclass(frozen=True)
class Scheduled:
    intake: Intake
    schedules: Schedules

    async def fire(self, schedule_id: str, due: str) -> None:
        schedule, due_at = await self.schedules.get(schedule_id), datetime.fromisoformat(due)
        if not schedule or schedule.next_run > due_at:
            return
        run = f"{schedule_id}:{due}"
        if schedule.next_run < due_at or not await self.schedules.claim(run, CLAIM_S):
            raise NotYet
        try:
            obstacle = await self._start(schedule, run)
        except Refused as error:
            if error.code not in CLOSED and now() < due_at + PATIENCE:  # Slack's lists of errors are open.
                raise
            obstacle = f"Slack said: {error.code.replace('_', ' ')}."
        if schedule.cron and not obstacle:
            # From now, not from when it was due, so that missed runs collapse into this one.
            await self.schedules.advance(
                schedule, run_after(schedule.cron, max(now(), due_at), schedule.creator.timezone)
            )
            return
        await self.schedules.remove(schedule)
        if obstacle:
            log.warning("schedule %s cancelled: it can no longer run", schedule_id)
            text = escape(f"I cancelled your schedule “{schedule.prompt[:200]}”. {obstacle}")
            with suppress(SlackError):
                await self.intake.workspace.api.call(
                    "chat.postMessage", channel=schedule.creator.id, text=text
                )

    async def _start(self, schedule: Schedule, run: str) -> str:
        """Returns what stands in the way, if anything does."""
        intake, conversation = self.intake, schedule.conversation
        profile = await intake.people.get(schedule.creator.id, max_age_s=0)
        if words := refusal(intake.settings, profile, conversation.channel):
            return words
        if not conversation.direct and profile.person.id not in await members(
            intake.workspace.api, conversation.channel
        ):
            return "You are no longer in its channel."
        if schedule.cron or await self._is_gone(conversation):
            conversation = await self._new_thread(schedule, run)
        prompt = Message(author=profile.person, text=schedule.prompt, scheduled=True)
        await intake.conversations.submit(conversation, prompt, key=f"schedule:{run}", create=True)
        return ""

    async def _is_gone(self, conversation: Conversation) -> bool:
        _, channel, thread = conversation
        try:
            await read_one(self.intake.workspace.api, channel, thread, thread)
        except Refused as error:
            return error.code == "thread_not_found"
        return False

    async def _new_thread(self, schedule: Schedule, run: str) -> Conversation:
        workspace, channel = self.intake.workspace, schedule.conversation.channel
        metadata = {"event_type": EVENT_TYPE, "event_payload": {"run": run}}
        since = f"{schedule.next_run.timestamp() - 60:f}"
        async for page in workspace.api.pages(
            "conversations.history", "messages", channel=channel, oldest=since, include_all_metadata=True
        ):
            for message in page:
                if workspace.wrote(message) and message.get("metadata") == metadata:
                    return workspace.conversation(channel, message)
        text = escape(f"Scheduled by {schedule.creator.name}: {schedule.prompt[:500]}")
        posted = await workspace.api.attempt(
            "chat.postMessage", channel=channel, text=text, metadata=metadata
        )
        return Conversation(workspace.id, channel, posted["ts"])
