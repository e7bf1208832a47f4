"""A view as Slack messages. The same view always gives the same messages, whichever process renders it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from bot.agent.items import Message
from bot.agent.state import Call
from bot.agent.text import clean
from bot.agent.view import View
from bot.slack.outgoing.markup import Block, blocks, escape, literal, notification
from bot.slack.outgoing.pages import PAGE_BYTES, split

PLAIN_PAGE_BYTES = 3000
SHARED_BYTES, SHARED_BLOCKS = 5000, 20  # Up to here, several parts fit in one message for certain.
FOOTER_BYTES = 1000
PROGRESS_CHARS = 150


@dataclass
class Page:
    text: str  # What notifications show; or, with no blocks, the message itself.
    blocks: list[Block] = field(default_factory=list)
    size: int = 0


def render(view: View, *, plain: bool = False) -> list[Page]:
    """`plain` is for when Slack refuses the blocks: only an approval, which needs buttons, keeps them."""
    if view.turn.ending and view.turn.ending.outcome == "withdrawn":
        return []
    pages: list[Page] = []
    joinable = False
    for part in view.parts:
        for piece in () if isinstance(part, Message) else _pieces(part, plain):
            if not (joinable and _join(pages[-1], piece, SHARED_BYTES, SHARED_BLOCKS)):
                pages.append(piece)
            joinable = not plain
        if isinstance(part, Message):
            joinable = False
    for note in notes(view):
        piece = Page(escape(note)) if plain else Page(notification(note), [context(note)], len(note.encode()))
        if plain or not (pages and _join(pages[-1], piece, PAGE_BYTES + FOOTER_BYTES, SHARED_BLOCKS)):
            pages.append(piece)
    if not plain and (footer := _footer(view)):
        pages = pages or [Page("Working…")]
        pages[-1].blocks += footer
    return pages


def notes(view: View) -> list[str]:
    return [clean(note[:FOOTER_BYTES]) for note in (*view.notices, view.closing) if note]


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
    if not (view.turn.ending and view.turn.ending.outcome == "answered"):
        return []
    buttons = {
        "type": "feedback_buttons",
        "action_id": "feedback",
        "positive_button": {"text": plain_text("Good answer"), "value": "good"},
        "negative_button": {"text": plain_text("Bad answer"), "value": "bad"},
    }
    return [{"type": "context_actions", "elements": [buttons]}]


def _pieces(part: str | Call, plain: bool) -> Iterator[Page]:
    if isinstance(part, Call):
        yield from _approval(part)
    elif plain:
        yield from (Page(escape(page)) for page in split(part, PLAIN_PAGE_BYTES))
    else:
        yield from (Page(notification(page), blocks(page), len(page.encode())) for page in split(part))


def _approval(call: Call) -> list[Page]:
    """The whole call, over as many messages as it takes, with the buttons after its end."""
    name, outcome = call.request.name, verdict(call)
    pages = [
        Page(escape(f"Approval for {name}"), [block], len(str(block).encode()))
        for block in literal(call.arguments)
    ]
    question = f"Run {name}?" if outcome else f"{call.origin.asker.name}, may I run {name} with this?"
    pages[0].blocks.insert(0, {"type": "section", "text": plain_text(question)})
    buttons = [button("Approve", "approve", call.id, style="primary"), button("Deny", "deny", call.id)]
    pages[-1].blocks.append(context(outcome) if outcome else {"type": "actions", "elements": buttons})
    return pages


def _footer(view: View) -> list[Block]:
    if view.turn.ending:
        return feedback(view)
    line = progress_line(view)
    stop = {"type": "actions", "elements": [button("Stop", "stop", view.turn.id)]}
    return [context(clean(line)), stop] if line else [stop]


def _join(page: Page, piece: Page, max_bytes: int, max_blocks: int) -> bool:
    if page.size + piece.size > max_bytes or len(page.blocks) + len(piece.blocks) > max_blocks:
        return False
    page.blocks += piece.blocks
    page.size += piece.size
    return True
