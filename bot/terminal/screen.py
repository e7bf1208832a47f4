"""Draw a turn. What is settled is printed once; what may still change is redrawn below it."""

import re

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.segment import SegmentLines
from rich.spinner import Spinner
from rich.text import Text

from bot.agent.text import visible
from bot.terminal.markdown import WholeMarkdown
from bot.terminal.session import Activity, Snapshot

CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
OPEN = ("undecided", "running")
TAIL_CHARS = 6000


class Screen:
    """The answer goes to standard output, and all else to standard error."""

    def __init__(self, *, stream: bool = True, answer: bool = True) -> None:
        self._out, self._aside = (
            Console(highlight=False, quiet=not answer),
            Console(stderr=True, highlight=False),
        )
        # A pipe cannot take back the half answer of a broken stream, so it gets only what is settled.
        self._stream = stream and self._out.is_terminal
        self._live = Live(console=self._out, transient=True, redirect_stdout=False, redirect_stderr=False)
        self._texts, self._reported = 0, set[str]()

    def draw(self, snapshot: Snapshot) -> None:
        for thought in snapshot.thoughts:
            self._print_aside(thought, "dim italic")
        for activity in snapshot.activities:
            if activity.status not in OPEN and activity.call_id not in self._reported:
                self._reported.add(activity.call_id)
                self._print_aside(_summary(activity), "dim")
        for text in snapshot.texts[self._texts :]:
            self._print_answer(text)
        self._texts = len(snapshot.texts)
        if snapshot.outcome:
            self.pause()
            for note in snapshot.notes:
                self._aside.print(Text(_safe(note), "yellow"), soft_wrap=True)
            if snapshot.outcome == "failed" and self._aside.is_terminal:
                self._print_aside("`threadbot doctor` checks the model and its settings.", "dim")
        elif self._stream:
            self._live.update(self._unsettled(snapshot))
            self._live.start()
            self._live.refresh()

    def show_request(self, activity: Activity) -> None:
        self.pause()
        self._aside.print(
            Text(f"{activity.tool} would run:", "bold"),
            Text(visible(activity.arguments), "cyan"),
            sep="\n",
            soft_wrap=True,
        )

    def pause(self) -> None:
        self._live.update("")
        self._live.stop()

    def _print_aside(self, text: str, style: str) -> None:
        self.pause()
        self._aside.print(Text(_safe(text), style), soft_wrap=True)

    def _print_answer(self, text: str) -> None:
        self.pause()
        if self._out.is_terminal:
            self._out.print(WholeMarkdown(_safe(text)))
        elif not self._out.quiet:
            print(text.rstrip("\n"), flush=True)

    def _unsettled(self, snapshot: Snapshot) -> RenderableType:
        if snapshot.draft:
            lines = self._out.render_lines(WholeMarkdown(_safe(snapshot.draft[-TAIL_CHARS:])), pad=False)
            return SegmentLines(lines[-max(1, self._out.height - 2) :], new_lines=True)
        running = [activity for activity in snapshot.activities if activity.status == "running"]
        label = ", ".join(activity.tool for activity in running) or "thinking"
        details = "\n".join(activity.progress for activity in running) or snapshot.thinking
        latest = _safe(details).strip().splitlines()[-4:]
        return Group(
            Spinner("dots", Text(_safe(label), "dim")), *(Text(line[-300:], "dim") for line in latest)
        )


def _summary(activity: Activity) -> str:
    arguments = " ".join(activity.arguments.split())
    mark = "✓" if activity.status == "ok" else f"✗ {activity.status}:"
    return f"{mark} {activity.tool}({arguments[:100]}{'…' * (len(arguments) > 100)})"


def _safe(text: str) -> str:
    """Text from a model or a page must not drive the terminal."""
    return CONTROL.sub("", text)
