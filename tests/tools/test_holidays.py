import pytest

from bot.tools.holidays import get_public_holidays
from tests.tools.calling import error, text


async def test_france_has_eleven_nationwide_days_and_good_friday_is_regional():
    answer = await text(get_public_holidays, year="2026", country_code="fr")
    nationwide, regional = answer.split("Only in some regions:")
    assert nationwide.count("2026-") == 11
    assert "2026-07-14 Tue National Day (Fête nationale)" in nationwide
    assert "2026-04-03 Fri Good Friday (Vendredi saint): Moselle, Alsace" in regional


async def test_uk_is_understood_and_its_nations_are_named():
    answer = await text(get_public_holidays, year=2026, country_code="UK")
    assert "2026-04-06 Mon Easter Monday: England, Northern Ireland, Wales" in answer


async def test_names_do_not_follow_the_machines_locale(monkeypatch):
    monkeypatch.setenv("LANGUAGE", "th")
    assert "New Year's Day (元日)" in await text(get_public_holidays, year=2026, country_code="JP")


@pytest.mark.parametrize(("year", "code"), [(2026, "ZZ"), (2026, "utils"), (2500, "FR"), (-1, "FR")])
async def test_what_is_not_known_is_an_error_and_not_an_empty_list(year, code):
    assert (await error(get_public_holidays, year=year, country_code=code))["type"] == "invalid_arguments"
