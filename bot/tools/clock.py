"""The time anywhere. A zone's name is forgiven its spelling, but never guessed."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from difflib import get_close_matches
from importlib.resources import files
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import Field

from bot.agent.tool import ToolError, tool

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
OFFSET = re.compile(r"(?:utc|gmt)?([+-])([01]?\d)(?::?([0-5]\d))?")
AREAS = ("Africa", "America", "Asia", "Atlantic", "Australia", "Europe", "Indian", "Pacific")
NOT_CITIES = ("/North", "/South", "/West", "/Victoria", "/Center")

_NAMES = files("tzdata").joinpath("zones").read_text().split()
_CITIES = [name for name in _NAMES if name.startswith(AREAS) and not name.endswith(NOT_CITIES)]
ZONES = {name.rpartition("/")[2].lower(): name for name in _CITIES} | {name.lower(): name for name in _NAMES}


def find_zone(name: str) -> tzinfo:
    """Take an IANA name or its city, in any letter case, or an offset such as UTC+5:30."""
    key = "_".join(name.lower().split())
    if offset := OFFSET.fullmatch(key.replace("_", "")):
        sign, hours, minutes = offset.groups("0")
        return timezone(timedelta(hours=int(sign + hours), minutes=int(sign + minutes)))
    if key in ZONES:
        return ZoneInfo(ZONES[key])
    similar = dict.fromkeys(ZONES[match] for match in get_close_matches(key[:60], ZONES))
    raise ToolError(
        f"Unknown time zone {name[:60]!r}. Use an IANA name, like {' or '.join(similar) or 'Asia/Tokyo'}.",
        type="invalid_arguments",
    )


@tool(repeatable=True)
async def get_current_time(
    timezone: Annotated[str, Field(description="An IANA time zone, such as Europe/Lisbon")],
) -> dict[str, str]:
    """Get the current date, time and weekday in one time zone."""
    zone = find_zone(timezone)
    now = datetime.now(UTC).astimezone(zone)
    return {
        "timezone": str(zone),
        "time": now.isoformat(timespec="seconds"),
        "weekday": WEEKDAYS[now.weekday()],
    }
