"""Public holidays, offline. A day that only some regions keep is never passed off as nationwide."""

from collections import defaultdict
from datetime import date
from typing import Annotated

from pydantic import Field

from bot.agent.tool import ToolError, tool
from bot.tools.clock import WEEKDAYS


@tool(repeatable=True)
def get_public_holidays(
    year: int,
    country_code: Annotated[str, Field(description="An ISO 3166-1 code, such as FR")],
) -> str:
    """List a country's public holidays in one year: date, English and local name, and where each is kept."""
    import holidays
    from holidays.registry import EntityLoader

    code = country_code.strip().upper()
    if code not in EntityLoader.get_country_codes():  # list_supported_countries() would load them all.
        message = f"No holidays are known for {country_code[:20]!r}. Give an ISO 3166-1 code, such as FR."
        raise ToolError(message, type="invalid_arguments")
    country = holidays.country_holidays(code)
    if not country.start_year <= year <= country.end_year:
        message = f"Holidays in {code} are known from {country.start_year} to {country.end_year}."
        raise ToolError(message, type="invalid_arguments")

    def days_in(region: str | None) -> dict[date, str]:
        english, local = (
            holidays.country_holidays(code, subdiv=region, years=year, language=language)
            for language in ("en_US", country.default_language)
        )
        return {
            day: name if local[day] == name else f"{name} ({local[day]})" for day, name in english.items()
        }

    nationwide = days_in(None)
    region_names = {region: name for name, region in reversed(country.subdivisions_aliases.items())}
    regional: defaultdict[tuple[date, str], list[str]] = defaultdict(list)
    for region in country.subdivisions:
        for day, name in days_in(region).items():
            if day not in nationwide:
                regional[day, name].append(region_names.get(region, region))

    lines = [f"Nationwide in {code}:", *(_line(*holiday) for holiday in sorted(nationwide.items()))]
    if regional:
        lines.append("Only in some regions:")
        lines += (f"{_line(*holiday)}: {', '.join(regions)}" for holiday, regions in sorted(regional.items()))
    return "\n".join(lines)


def _line(day: date, name: str) -> str:
    return f"{day} {WEEKDAYS[day.weekday()][:3]} {name}"
