import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from anyio.from_thread import BlockingPortal

    from bot.terminal.session import Session


def chat(
    host_shell: Annotated[
        bool, typer.Option("--host-shell", help="Run approved commands here, with no sandbox.")
    ] = False,
) -> None:
    """Talk to the agent in this terminal. It needs no Slack."""
    from bot.terminal import dialogue

    with connected(host_shell=host_shell) as (portal, session):
        typer.secho("Ctrl-C stops an answer. exit() or Ctrl-D leaves.", dim=True, err=True)
        dialogue.chat(portal, session)


@contextmanager
def connected(*, host_shell: bool = False) -> Iterator[tuple["BlockingPortal", "Session"]]:
    """The event loop gets a thread of its own, since this one waits for the keyboard."""
    from anyio.from_thread import start_blocking_portal

    from bot.cli.running import endings, loading, prepare

    with loading():
        from bot.app.terminal import open_session

    for ending in endings():  # Leave in order, so that the embedded Redis is stopped too.
        signal.signal(ending, lambda number, frame: sys.exit(128 + number))
    session = open_session(prepare(log_level="error"), host_shell=host_shell)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(session) as opened:
        for name, reason in opened.tools_off.items() if sys.stderr.isatty() else ():
            typer.secho(f"{name} is off: {reason}", dim=True, err=True)
        yield portal, opened
