import sys
from select import select
from typing import Annotated

import typer

from bot.cli.chat import connected
from bot.cli.export import as_json

MAX_INPUT_BYTES = 2 << 20
EXIT_CODES = {"answered": 0, "stopped": 130}


def ask(
    question: Annotated[list[str] | None, typer.Argument(help="Piped input is added to it.")] = None,
    stream: Annotated[bool, typer.Option(help="At a terminal, show the answer as it grows.")] = True,
    json: Annotated[bool, typer.Option("--json", help="Print the stored history instead.")] = False,
) -> None:
    """Ask one question and print the answer."""
    from bot.terminal.dialogue import take_turn
    from bot.terminal.screen import Screen

    if not (sys.stdin.isatty() or select([sys.stdin], [], [], 1)[0]):
        print("Reading standard input…", file=sys.stderr)
    piped = b"" if sys.stdin.isatty() else sys.stdin.buffer.read(MAX_INPUT_BYTES + 1)
    if len(piped) > MAX_INPUT_BYTES:
        sys.exit(f"The piped input is larger than {MAX_INPUT_BYTES >> 20} MB. Send a part of it.")
    text = "\n\n".join(filter(None, (" ".join(question or ()).strip(), _text_of(piped))))
    if not text:
        sys.exit('There is no question. Try: threadbot ask "What time is it in Tokyo?"')
    with connected() as (portal, session):
        outcome = take_turn(portal, session, text, Screen(stream=stream, answer=not json))
        if json:
            print(as_json(portal.call(session.history)))
    raise typer.Exit(EXIT_CODES.get(outcome, 1))


def _text_of(piped: bytes) -> str:
    """Read as a shared file would be, so that its encoding and format make no difference."""
    import asyncio

    from bot import documents

    if not piped.strip():
        return ""
    try:
        content = asyncio.run(documents.read("", "", piped))
    except documents.Unreadable as problem:
        sys.exit(f"I could not read the piped input: {problem}.")
    if not isinstance(content, documents.Text):
        sys.exit("I could not read the piped input: it is a picture.")
    return content.text
