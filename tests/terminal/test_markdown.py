from rich.console import Console

from bot.terminal.markdown import WholeMarkdown


def shown(text, width):
    console = Console(width=width)
    with console.capture() as capture:
        console.print(WholeMarkdown(text))
    return capture.get()


def test_html_is_shown_as_text():
    assert "<details>List<String></details>" in shown("<details>List<String></details>", 80)


def test_a_narrow_table_loses_no_digit():
    table = "| a | b | c |\n|---|---|---|\n" + "| 7777777777 " * 3 + "|"
    assert shown(table, 24).count("7") == 30
