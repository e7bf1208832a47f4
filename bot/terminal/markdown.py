"""Markdown for a terminal, with nothing left out: rich alone drops HTML and cuts table cells short."""

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import Markdown, TableElement
from rich.table import Table

PARSER = MarkdownIt("js-default")  # Reads List<String> as text.


class FoldingTable(TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            for column in table.columns if isinstance(table, Table) else ():
                column.overflow = "fold"
            yield table


class WholeMarkdown(Markdown):
    elements = Markdown.elements | {"table_open": FoldingTable}

    def __init__(self, text: str) -> None:
        super().__init__("", hyperlinks=False)  # A link's target is shown, not hidden behind its label.
        self.parsed = PARSER.parse(text)
