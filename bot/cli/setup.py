import sys
from typing import Annotated

import typer

from bot.cli.chat import chat
from bot.cli.serve import at_terminal, serve


def setup(
    agent: Annotated[
        bool,
        typer.Option("--agent", help="Declare the app an agent: it gains search, but guests cannot use it."),
    ] = False,
    manifest: Annotated[
        bool, typer.Option("--manifest", help="Only print the Slack app's manifest.")
    ] = False,
) -> None:
    """Create the Slack app, choose the model, and write .env."""
    if manifest:
        from bot.app.manifest import text

        print(text(agent=agent), end="")
        return
    if not at_terminal():
        sys.exit("Setup asks questions, so it needs a terminal. Without one, fill in .env from .env.example.")

    from bot.cli.interview import interview

    in_slack = interview(agent=agent)
    if typer.confirm("Start the bot now?" if in_slack else "Chat here now?", default=True):
        (serve if in_slack else chat)()
    else:
        typer.echo(f"Start it with `threadbot {'serve' if in_slack else 'chat'}`, in this folder.")
