"""The command line. Commands import what they need when they run, so that `--help` is instant."""

import sys
from typing import Annotated

import typer

from bot.cli import ask, audit, chat, doctor, erase, export, serve, setup, usage, worker
from bot.errors import SetupError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    setup.setup,
    serve.serve,
    worker.worker,
    chat.chat,
    ask.ask,
    doctor.doctor,
    usage.usage,
    audit.audit,
    export.export,
    erase.erase,
):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("threadbot"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Threadbot: an AI agent for Slack."""


def main() -> None:
    try:
        app(prog_name="threadbot")
    except SetupError as error:
        sys.exit(str(error))
