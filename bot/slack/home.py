"""The App Home tab: what the bot can do, and what it keeps for the viewer."""

from contextlib import suppress
from dataclasses import dataclass

from bot.config import Settings
from bot.slack.api import Api, Json, SlackError
from bot.slack.help import help_text
from bot.slack.outgoing.markup import Block
from bot.slack.outgoing.render import button, context, plain_text
from bot.store.catalog import Catalog
from bot.store.memories import Memories
from bot.store.schedules import Schedules
from bot.store.usage import Ledger

MAX_MEMORIES = 60  # A view holds 100 blocks.


@dataclass(frozen=True)
class Home:
    api: Api
    catalog: Catalog
    memories: Memories
    schedules: Schedules
    ledger: Ledger
    settings: Settings

    async def show(self, user: str) -> None:
        about = help_text((await self.catalog.read()).tools).replace("**", "*").replace("\n- ", "\n• ")
        memories, schedules = await self.memories.by(user), await self.schedules.by(user)
        spent, limit = await self.ledger.spent_today_by(user), self.settings.daily_tokens_per_person
        remembered = [
            _row(
                "In our DMs" if memory.scope == user else f"In <#{memory.scope}>",
                memory.fact,
                "forget",
                memory.id,
            )
            for memory in memories[:MAX_MEMORIES]
        ]
        if len(memories) > MAX_MEMORIES:
            remembered.append(
                context(f"And {len(memories) - MAX_MEMORIES} more. Ask me where you saved them.")
            )
        scheduled = [
            _row(schedule.describe(), schedule.prompt, "unschedule", schedule.id) for schedule in schedules
        ]
        blocks = [
            *(_header("What I can do"), {"type": "section", "text": _mrkdwn(about)}),
            context("I am an AI and can be wrong. Check what matters."),
            *(_header("Your memories"), *(remembered or [context("None.")])),
            *(_header("Your schedules"), *(scheduled or [context("None.")])),
            *(_header("Your usage"), context(f"{spent:,} of {limit:,} tokens today (UTC)")),
        ]
        with suppress(SlackError):
            await self.api.attempt("views.publish", user_id=user, view={"type": "home", "blocks": blocks})

    async def click(self, body: Json) -> None:
        """Only the viewer's own are searched, whatever id the click carries."""
        user, chosen = body["user"]["id"], body["actions"][0].get("value")
        for memory in await self.memories.by(user):
            if memory.id == chosen:
                await self.memories.remove(memory)
        for schedule in await self.schedules.by(user):
            if schedule.id == chosen:
                await self.schedules.remove(schedule)
        await self.show(user)


def _header(text: str) -> Block:
    return {"type": "header", "text": plain_text(text)}


def _mrkdwn(text: str) -> Block:
    return {"type": "mrkdwn", "text": text, "verbatim": True}


def _row(label: str, text: str, action: str, id: str) -> Block:
    return {
        "type": "section",
        "text": plain_text(text[:500]),
        "fields": [_mrkdwn(label)],
        "accessory": button("Delete", action, id),
    }
