"""Show a view as a native stream, while that can be done. A stream only grows; the rest is for editing."""

import time

from bot.agent.text import clean
from bot.agent.view import View
from bot.slack.api import Json, Refused, Throttled, Unanswered
from bot.slack.outgoing.markup import escape, streamable
from bot.slack.outgoing.pages import size
from bot.slack.outgoing.render import context, feedback, notes
from bot.slack.outgoing.reply import Reply, Stream, digest

LIFETIME_S = 240  # Slack ends a stream after about five minutes.
PATIENCE_S = 3  # For the budget to allow an append.
MAX_BYTES = 9000
CARD_BYTES = 400
CARD_CHARS = 150
MAX_NOTES = 5
THINKING = "thinking"


async def write(reply: Reply) -> bool:
    """Returns False if editing has to take over."""
    view, receipt = reply.view, reply.receipt
    stream, final = receipt.stream, bool(view.turn.ending)
    if not stream and (receipt.pages or receipt.whole or final):
        return False
    text, cards = streamable(view.text, final=final), _cards(view, stream)
    if text is None or not _fits(view, text, cards) or (stream and not _extends(stream, text)):
        return False
    sent = stream or Stream(began=time.time())
    chunks = [card for id, card in cards.items() if sent.tasks.get(id) != digest(card)]
    if words := text[sent.chars :]:
        chunks.append({"type": "markdown_text", "text": words})
    try:
        if not await (_continue(reply, chunks, final) if stream else _start(reply, chunks)):
            return False
    except Refused:
        return False
    except Unanswered:
        sent.digest = "unknown"
        raise
    if final:
        receipt.stream = None
    elif receipt.pages:
        tasks = {id: digest(card) for id, card in cards.items()}
        receipt.stream = Stream(began=sent.began, chars=len(text), digest=digest(text), tasks=tasks)
    if not stream:
        await reply.save()
    return True


async def release(reply: Reply) -> None:
    """Give back the slot that was reserved for stopping the stream."""
    api = reply.workspace.api
    await api.budgets.release(api.limit("chat.stopStream"), reply.holder)


async def _start(reply: Reply, chunks: list[Json]) -> bool:
    if not chunks:
        return True
    api, asker = reply.workspace.api, reply.view.turn.asker
    if not await api.budgets.reserve(api.limit("chat.stopStream"), reply.holder):
        return False
    try:
        await reply.open(
            "chat.startStream",
            chunks=chunks,
            recipient_user_id=asker.id,
            recipient_team_id=asker.team or reply.workspace.id,
        )
    except (Throttled, Refused):
        await release(reply)
        return False
    return True


async def _continue(reply: Reply, chunks: list[Json], final: bool) -> bool:
    ts = reply.receipt.pages[0]
    if final:
        blocks = [*map(context, notes(reply.view)), *feedback(reply.view)]
        await reply.send(
            "chat.stopStream",
            reserved=True,
            ts=ts,
            chunks=chunks or None,
            blocks=blocks or None,
            metadata=reply.metadata,
        )
    elif chunks:
        try:
            await reply.send("chat.appendStream", ts=ts, chunks=chunks)
        except Throttled as throttled:
            if throttled.wait_s < PATIENCE_S:
                raise
            return False
    return True


def _fits(view: View, text: str, cards: dict[str, Json]) -> bool:
    withdrawn = view.turn.outcome == "withdrawn"
    only_words = all(isinstance(part, str) for part in view.parts)
    total = size(text) + CARD_BYTES * len(cards) + sum(map(size, notes(view)))
    return only_words and not withdrawn and total <= MAX_BYTES and len(view.notices) <= MAX_NOTES


def _extends(stream: Stream, text: str) -> bool:
    return time.time() - stream.began < LIFETIME_S and digest(text[: stream.chars]) == stream.digest


def _cards(view: View, stream: Stream | None) -> dict[str, Json]:
    cards = {}
    if view.thought and not view.draft:
        cards[THINKING] = _card(THINKING, view.thought, "in_progress")
    elif stream and THINKING in stream.tasks:  # Slack draws a card that is left in progress as an error.
        cards[THINKING] = _card(THINKING, "Thinking", "complete")
    for call in view.turn.calls.values():
        status = "in_progress" if not call.result else "complete" if call.result.status == "ok" else "error"
        latest = "" if call.result else view.progress.get(call.id, "").strip().rpartition("\n")[2]
        title = f"{call.request.name}: {latest}" if latest else call.request.name
        cards[call.id] = _card(call.id, title, status)
    return cards


def _card(id: str, title: str, status: str) -> Json:
    return {"type": "task_update", "id": id, "title": escape(clean(title[:CARD_CHARS])), "status": status}
