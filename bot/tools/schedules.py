"""Reminders and recurring prompts, in the asker's time zone."""

from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise
from typing import Annotated
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import Field

from bot.agent.items import now
from bot.agent.text import visible
from bot.agent.tool import CallContext, Output, Tool, ToolError, tool
from bot.store.schedules import MAX_PER_PERSON, Schedule, Schedules

MIN_GAP = timedelta(minutes=15)
MAX_AHEAD = timedelta(days=400)
MAX_PROMPT_CHARS = 700


def schedule_tools(schedules: Schedules) -> list[Tool]:
    async def here(call: CallContext) -> list[Schedule]:
        """In a channel, only its own: the others' prompts are not for its readers."""
        conversation = call.origin.conversation
        mine = await schedules.by(call.origin.asker.id)
        return [
            one for one in mine if conversation.direct or one.conversation.channel == conversation.channel
        ]

    @tool(approval="recurring", repeatable=True)
    async def schedule(
        call: CallContext,
        prompt: Annotated[
            str, Field(min_length=1, max_length=MAX_PROMPT_CHARS, description="What to do then, in full")
        ],
        at: Annotated[
            str | None, Field(description="Once: ISO 8601 in the asker's local time, no offset")
        ] = None,
        cron: Annotated[str | None, Field(description="Repeatedly: five cron fields, in local time")] = None,
    ) -> Output:
        """Have a prompt run later: once, in this thread; or repeatedly, in a new thread each time."""
        origin = call.origin
        if origin.scheduled:
            raise ToolError("A scheduled run cannot create schedules.", type="not_allowed")
        if bool(at) == bool(cron):
            raise _invalid("Give either `at` or `cron`.")
        zone = ZoneInfo(origin.asker.timezone)
        made = Schedule(
            id=call.id[-8:],
            prompt=visible(prompt)[:MAX_PROMPT_CHARS],
            creator=origin.asker,
            conversation=origin.conversation,
            cron=cron or "",
            next_run=(_first_run(cron, zone) if cron else _moment(at or "", zone)).astimezone(UTC),
        )
        if not await schedules.add(made):
            raise ToolError(
                f"A person can have {MAX_PER_PERSON} schedules. Cancel one first.", type="limit_exceeded"
            )
        return Output(
            f"Scheduled, with id {made.id}: {made.describe()}",
            notice=f"Scheduled, {made.describe()}: {made.prompt}",
        )

    @tool(repeatable=True)
    async def list_schedules(call: CallContext) -> object:
        """List the asker's reminders and recurring prompts: in a channel, those of that channel."""
        return [{"id": one.id, "when": one.describe(), "prompt": one.prompt} for one in await here(call)]

    @tool(repeatable=True)
    async def cancel_schedule(call: CallContext, id: str) -> Output:
        """Cancel one of the asker's schedules, by its id."""
        for one in await here(call):
            if one.id == id:
                await schedules.remove(one)
                return Output("Cancelled.", notice=f"Cancelled the schedule: {one.prompt}")
        raise ToolError("The asker has no schedule with that id here.", type="not_found")

    return [schedule, list_schedules, cancel_schedule]


def _moment(at: str, zone: ZoneInfo) -> datetime:
    try:
        moment = datetime.fromisoformat(at)
    except ValueError:
        raise _invalid("`at` must be ISO 8601, like 2030-01-31T09:00.") from None
    moment = moment if moment.tzinfo else moment.replace(tzinfo=zone)
    if not now() < moment < now() + MAX_AHEAD:
        present = now().astimezone(zone).isoformat(timespec="minutes")
        raise _invalid(f"`at` must be within the next {MAX_AHEAD.days} days. It is now {present}.")
    return moment


def _first_run(cron: str, zone: ZoneInfo) -> datetime:
    try:
        runs = list(islice(CronSim(cron, now().astimezone(zone)), 100)) if len(cron.split()) == 5 else []
    except CronSimError as error:
        raise _invalid(f"`cron` is not valid: {error}.") from None
    if not runs:
        raise _invalid("`cron` must have five fields, and name a time that will come.")
    if any(later.timestamp() - run.timestamp() < MIN_GAP.total_seconds() for run, later in pairwise(runs)):
        raise _invalid(f"Runs must be at least {MIN_GAP.seconds // 60} minutes apart.")
    return runs[0]


def _invalid(message: str) -> ToolError:
    return ToolError(message, type="invalid_arguments")
