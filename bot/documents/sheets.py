"""Each sheet becomes CSV. Dates are ISO; numbers keep their percent sign, currency and leading zeros.

Numbers are not rounded or grouped, so that sums over them come out right.
"""

import csv
import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import cache
from io import BytesIO
from typing import Any, NamedTuple

from bot.documents.content import ENCRYPTED, MEGABYTE, Unreadable

# Calamine reads values ten times as fast as openpyxl, but only openpyxl knows their formats.
MAX_FORMATTED_BYTES = 10 * MEGABYTE
UNFORMATTED = "[Numbers are shown without their formats: 15% appears as 0.15, and 007 as 7.]\n"


class Look(NamedTuple):
    number_format: str = ""
    formula: str = ""


class Echo:
    """Makes `csv.writer` return each line."""

    def write(self, line: str) -> str:
        return line


def workbook(data: bytes, *, formatted: bool) -> Iterator[str]:
    from python_calamine import (
        CalamineError,
        CalamineWorkbook,
        PasswordError,
        SheetTypeEnum,
        SheetVisibleEnum,
    )

    try:
        book = CalamineWorkbook.from_filelike(BytesIO(data))
    except PasswordError:
        raise Unreadable(ENCRYPTED) from None
    looks = _looks(data) if formatted else None
    if looks is None:
        yield UNFORMATTED
    writer = csv.writer(Echo(), lineterminator="\n")
    for about in book.sheets_metadata:
        if about.typ != SheetTypeEnum.WorkSheet:
            continue
        yield f"[Sheet: {about.name}{'' if about.visible == SheetVisibleEnum.Visible else ' (hidden)'}]\n"
        try:
            sheet = book.get_sheet_by_name(about.name, load_merged_cells=False)
        except CalamineError:
            raise Unreadable("one of its sheets is damaged, or spans too many cells") from None
        rows = sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
        special = (looks or {}).get(about.name, {})
        # A formula with no saved result can lie beyond the last value.
        for number in range(max(len(rows), max(special, default=0) + 1)):
            values = rows[number] if number < len(rows) else []
            cells = [_cell(value) for value in values]
            for column, look in special.get(number, {}).items():
                cells += [""] * (column + 1 - len(cells))
                cells[column] = _formatted(values[column] if column < len(values) else None, look)
            if any(cells):
                yield writer.writerow(cells)


def _looks(data: bytes) -> dict[str, dict[int, dict[int, Look]]] | None:
    """By sheet, row and column, the cells with a format or a formula. None if the styles cannot be read."""
    from openpyxl import load_workbook

    looks: dict[str, dict[int, dict[int, Look]]] = {}
    try:
        sheets: list[Any] = load_workbook(BytesIO(data), read_only=True, keep_links=False).worksheets
        for sheet in sheets:
            sheet.reset_dimensions()  # Some programs state them wrongly.
            rows = looks[sheet.title] = {}
            for cell in (cell for row in sheet.iter_rows() for cell in row if cell.value is not None):
                formula = str(getattr(cell.value, "text", cell.value)) if cell.data_type == "f" else ""
                if formula or cell.number_format != "General":
                    rows.setdefault(cell.row - 1, {})[cell.column - 1] = Look(cell.number_format, formula)
    except Exception:  # openpyxl refuses styles that Excel accepts. The values are still worth having.
        return None
    return looks


def _cell(value: Any) -> str:
    match value:
        case str():
            return value
        case None:
            return ""
        case bool():
            return str(value).upper()
        case float():
            # Excel shows 15 digits, which hides binary noise; a longer whole number is an id.
            return f"{value:.0f}" if value.is_integer() and abs(value) < 2**53 else f"{value:.15g}"
        case datetime():
            return str(value).removesuffix(" 00:00:00")
        case timedelta():
            minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
            return f"{'-' if value.days < 0 else ''}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(getattr(value, "value", value))  # An error, such as #DIV/0!, has a value.


def _formatted(value: Any, look: Look) -> str:
    if value is None:
        return look.formula  # Programs other than Excel often save a formula without its result.
    if type(value) not in (int, float):
        return _cell(value)
    percent, currency, digits = _number_format(look.number_format)
    if percent:
        return _cell(value * 100) + "%"
    return currency + _cell(value).zfill(digits)


@cache
def _number_format(code: str) -> tuple[bool, str, int]:
    """Whether it is a percentage, its currency, and the number of digits that it pads to."""
    code = re.sub(r"[_*].", "", code.partition(";")[0])
    currency = re.search(r"\[\$([^\]-]*)|([$€£¥₹₩₽])", code)
    bare = re.sub(r'"[^"]*"|\\.|\[[^\]]*\]', "", code)
    return "%" in bare, "".join(currency.groups("")) if currency else "", 0 if bare.strip("0") else len(bare)
