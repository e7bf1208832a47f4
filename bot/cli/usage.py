from collections import Counter, defaultdict
from enum import StrEnum
from json import dumps
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from bot.app.stores import Stores
    from bot.store.usage import Row

COUNTS = ("input_tokens", "cached_tokens", "output_tokens")


class Column(StrEnum):
    day = "day"
    person = "person"
    channel = "channel"
    model = "model"


def usage(
    days: Annotated[int, typer.Option(min=1, max=400, help="How many, today (UTC) included.")] = 7,
    by: Annotated[list[Column] | None, typer.Option(help="Total by these; by default, all four.")] = None,
    json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show the tokens used, and the feedback on answers."""
    from rich.console import Console
    from rich.table import Column as Heading
    from rich.table import Table

    from bot.cli.running import with_stores

    async def read(stores: "Stores") -> tuple[list["Row"], Counter[str]]:
        return await stores.ledger.rows(days), await stores.ledger.feedback(days)

    rows, verdicts = with_stores(read)
    columns = [column.value for column in by or Column]
    totals: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    for row in rows:
        totals[tuple(str(getattr(row, column)) for column in columns)].update(row.usage.model_dump())
    if json:
        records = [dict(zip(columns, group, strict=True)) | counts for group, counts in totals.items()]
        print(dumps({"usage": records, "feedback": {"good": 0, "bad": 0} | verdicts}, indent=2))
        return
    headings = [Heading(column, overflow="fold") for column in columns]
    table = Table(
        *headings, *(Heading(name, justify="right") for name in ("in", "of which cached", "out")), box=None
    )
    for group, counts in totals.items():
        table.add_row(*group, *(f"{counts[name]:,}" for name in COUNTS))
    Console(markup=False, highlight=False).print(
        table, f"Feedback: {verdicts['good']} good, {verdicts['bad']} bad"
    )
