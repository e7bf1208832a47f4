import json
from datetime import UTC, datetime, timedelta

import pytest

from bot.tools.clock import get_current_time
from tests.tools.calling import error, text


@pytest.mark.parametrize(
    ("given", "offset"),
    [
        *[(name, "+09:00") for name in ("Asia/Tokyo", "asia/TOKYO", " Tokyo ", "Japan", "GMT+9")],
        *[(name, "-03:00") for name in ("buenos aires", "America/Sao Paulo", "-0300")],
        ("utc", "+00:00"),
        ("UTC -3:30", "-03:30"),
        ("Brisbane", "+10:00"),
    ],
)
async def test_a_zone_is_found_however_it_is_spelt(given, offset):
    answer = json.loads(await text(get_current_time, timezone=given))
    time = datetime.fromisoformat(answer["time"])
    assert answer["time"].endswith(offset)
    assert abs(time - datetime.now(UTC)) < timedelta(minutes=1)
    assert answer["weekday"] == f"{time:%A}"


@pytest.mark.parametrize("given", ["", "Eastern", "West", "../../zone.tab", "UTC+99"])
async def test_an_unknown_or_ambiguous_zone_is_not_guessed(given):
    assert (await error(get_current_time, timezone=given))["type"] == "invalid_arguments"


async def test_a_misspelt_zone_gets_a_suggestion():
    assert "Europe/Lisbon" in (await error(get_current_time, timezone="Europe/Lisboa"))["message"]
