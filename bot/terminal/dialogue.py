"""Take turns with the person at the keyboard. This runs on the main thread, beside the event loop."""

import os
import sys
import termios
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from anyio.from_thread import BlockingPortal

from bot.agent.items import Outcome
from bot.terminal.screen import Screen
from bot.terminal.session import Activity, Session

EXITS = {"exit()", "exit", "quit()", "quit"}


def chat(portal: BlockingPortal, session: Session) -> None:
    with suppress(ImportError):  # Gives input() editing and history, and makes a paste one message.
        import_module("readline").parse_and_bind("set enable-bracketed-paste on")
    while True:
        try:
            text = input("\n› ").strip()
        except KeyboardInterrupt:
            continue
        except EOFError:
            print()
            return
        if text in EXITS:
            return
        if text:
            take_turn(portal, session, text, Screen())


def take_turn(portal: BlockingPortal, session: Session, text: str, screen: Screen) -> Outcome:
    """Ctrl-C stops the turn. A second one leaves."""
    decided: set[str] = set()
    stopping = False
    portal.call(session.say, text)
    while True:
        try:
            snapshot = session.snapshots.get()
            if snapshot.draft and not (snapshot.thoughts or session.snapshots.empty()):  # Catch up.
                continue
            screen.draw(snapshot)
            if snapshot.outcome:
                return snapshot.outcome
            for activity in snapshot.activities:
                if activity.status == "undecided" and activity.call_id not in decided and not stopping:
                    decided.add(activity.call_id)
                    portal.call(session.decide, activity.call_id, _approves(activity, screen))
        except KeyboardInterrupt:
            screen.pause()
            if stopping:
                raise
            stopping = True
            portal.call(session.stop)


def _approves(activity: Activity, screen: Screen) -> bool | None:
    """None if there is no terminal to ask on. Standard input may be a pipe, so it is not used."""
    screen.show_request(activity)
    if not sys.stderr.isatty():
        print("Denied: there is no terminal to ask on.", file=sys.stderr)
        return None
    with Path(os.ttyname(sys.stderr.fileno())).open(errors="replace") as keyboard:
        termios.tcflush(keyboard, termios.TCIFLUSH)  # What was typed before the call was shown is no answer.
        print("Run it? [y/N] ", end="", file=sys.stderr, flush=True)
        return keyboard.readline().strip().lower() in ("y", "yes")
