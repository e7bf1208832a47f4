"""A view as Slack messages. The same view always gives the same messages, whichever process renders it."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain

from bot.agent.state import Call
from bot.agent.text import clean
from bot.agent.view import View
from bot.slack.outgoing.markup import Block, blocks, escape, literal, notification
from bot.slack.outgoing.pages import layout, size, split

PLAIN_PAGE_BYTES = 3000
# Slack takes about 13,200 bytes and 50 blocks. The rest is for the footer.
MESSAGE_BYTES, MESSAGE_BLOCKS = 11_500, 47
NOTE_BYTES, PROGRESS_BYTES = 2900, 1000
PROGRESS_CHARS = 150
WORKING = "Working…"


@dataclass
class Page:
    text: str  # What notifications show; or, with no blocks, the message itself.
    blocks: list[Block] = field(default_factory=list)


def render(view: View, *, plain: bool = False) -> list[Page]:
    """`plain` is for when Slack refuses the blocks: only an approval, which needs buttons, keeps them."""
    pages: list[Page] = []
    joinable = False
    for part in view.parts:
        pieces = (
            _approval(part)
            if isinstance(part, Call)
            else _prose(part, plain)
            if isinstance(part, str)
            else []
        )
        _add(pages, pieces, join=joinable)
        joinable = bool(pieces) and not plain  # What follows an interjection must stand below it.
    for note in notes(view):
        _add(
            pages,
            [Page(escape(note)) if plain else Page(notification(note), [context(note)])],
            join=not plain,
        )
    if not plain and (footer := _footer(view, alone=not pages)):
        pages = pages or [Page(WORKING)]
        pages[-1].blocks += footer
    return pages


def notes(view: View) -> list[str]:
    return [_clip(note, NOTE_BYTES) for note in (*view.notices, view.closing) if note]


def progress_line(view: View) -> str:
    running = [call for call in view.turn.open_calls if call.dispatch]
    if not running:
        return "" if view.draft or not view.thought else f"Thinking: {view.thought[:PROGRESS_CHARS]}"
    counts = Counter(call.request.name for call in running)
    names = ", ".join(name if count == 1 else f"{name} ×{count}" for name, count in counts.items())
    reports = [view.progress[call.id] for call in running if call.id in view.progress]
    latest = "\n".join(reports).strip().splitlines()[-3:]
    return "\n".join(line[:PROGRESS_CHARS] for line in (f"Running {names}…", *latest))


def verdict(call: Call) -> str:
    """What has become of an approval. Empty while it is open."""
    if call.decision:
        return f"{'Approved' if call.decision.approved else 'Denied'} by {call.decision.by.name}"
    if call.awaits_decision:
        return ""
    return "Expired: nobody decided in time" if call.result and call.result.status == "denied" else "Not run"


def context(text: str) -> Block:
    return {"type": "context", "elements": [plain_text(text)]}


def plain_text(text: str) -> Block:
    return {"type": "plain_text", "text": escape(text), "emoji": False}


def button(label: str, action: str, value: str, **options: str) -> Block:
    return {"type": "button", "text": plain_text(label), "action_id": action, "value": value, **options}


def feedback(view: View) -> list[Block]:
    if view.turn.outcome != "answered":
        return []
    buttons = {
        "type": "feedback_buttons",
        "action_id": "feedback",
        "positive_button": {"text": plain_text("Good answer"), "value": "good"},
        "negative_button": {"text": plain_text("Bad answer"), "value": "bad"},
    }
    return [{"type": "context_actions", "elements": [buttons]}]


def _prose(text: str, plain: bool) -> list[Page]:
    if plain:
        return [Page(escape(page)) for page in split(text, PLAIN_PAGE_BYTES)]
    return [Page(notification(page), blocks(page)) for page in split(text)]


def _approval(call: Call) -> list[Page]:
    """The whole call, over as many messages as it takes, with the buttons after its end."""
    name, outcome = call.request.name, verdict(call)
    pages = [Page(escape(f"Approval for {name}"), [block]) for block in literal(call.arguments)]
    question = f"Run {name}?" if outcome else f"{call.origin.asker.name}, may I run {name} with this?"
    pages[0].blocks.insert(0, {"type": "section", "text": plain_text(question)})
    buttons = [button("Approve", "approve", call.id, style="primary"), button("Deny", "deny", call.id)]
    pages[-1].blocks.append(context(outcome) if outcome else {"type": "actions", "elements": buttons})
    return pages


def _footer(view: View, *, alone: bool) -> list[Block]:
    if view.turn.ending:
        return feedback(view)
    line = progress_line(view) or (WORKING if alone else "")
    stop = {"type": "actions", "elements": [button("Stop", "stop", view.turn.id)]}
    return [context(_clip(line, PROGRESS_BYTES)), stop] if line else [stop]


def _add(pages: list[Page], pieces: list[Page], *, join: bool) -> None:
    if join and pages and pieces and _fits(pages[-1].blocks + pieces[0].blocks):
        pages[-1].blocks += pieces[0].blocks
        pieces = pieces[1:]
    pages += pieces


def _fits(message: list[Block]) -> bool:
    if sum(map(size, _texts(message))) > MESSAGE_BYTES:
        return False
    layouts = [layout(block["text"]) if block["type"] == "markdown" else (1, 0) for block in message]
    return sum(count for count, _ in layouts) <= MESSAGE_BLOCKS and sum(tables for _, tables in layouts) <= 1


def _texts(tree: object) -> Iterator[str]:
    """Every string in these blocks, names of types included."""
    if isinstance(tree, str):
        yield tree
    elif isinstance(tree, dict | list):
        yield from chain.from_iterable(map(_texts, tree.values() if isinstance(tree, dict) else tree))


def _clip(text: str, max_bytes: int) -> str:
    text = clean(text[:max_bytes])
    if size(escape(text)) <= max_bytes:
        return text
    return text[: bisect_right(range(1, len(text)), max_bytes, key=lambda end: size(escape(text[:end])))]
