"""Bring a reply's messages into line with its view, by posting and editing. Safe to repeat at any point."""

from contextlib import suppress

from bot.slack.api import Refused
from bot.slack.outgoing.render import Page, render
from bot.slack.outgoing.reply import Reply, digest

BAD_CONTENT = {
    *("invalid_blocks", "invalid_blocks_format", "block_mismatch", "only_one_table_allowed", "no_text"),
    *("msg_too_long", "msg_blocks_too_long", "msg_blocks_too_many", "invalid_arguments"),
}


async def write(reply: Reply, *, essential: bool) -> None:
    """An essential write may use the edit that was reserved."""
    while not await _reconcile(reply, essential):
        await reply.save()


async def _reconcile(reply: Reply, essential: bool) -> bool:
    """Returns False after a refusal that has changed the plan."""
    receipt = reply.receipt
    if receipt.whole and not (essential or reply.view.turn.undecided):
        return True
    if receipt.stream:
        await _stop_stream(reply, receipt.pages[0])
    pages = render(reply.view, plain=receipt.plain)
    for index, page in enumerate(pages):
        ts = receipt.pages[index] if index < len(receipt.pages) else None
        try:
            await (_edit(reply, ts, page, essential) if ts else _post(reply, page))
        except Refused as refusal:
            await _adapt(reply, ts, refusal)
            return False
    # Left by a draft that was discarded. While the new one grows, it may yet fill them.
    for ts in receipt.pages[len(pages) :] if essential else ():
        await _delete(reply, ts)
    return True


async def _post(reply: Reply, page: Page) -> None:
    ts = await reply.open(
        "chat.postMessage", text=page.text, blocks=page.blocks or None, metadata=reply.metadata
    )
    reply.receipt.contents[ts] = digest(page)
    await reply.save()


async def _edit(reply: Reply, ts: str, page: Page, essential: bool) -> None:
    contents, content = reply.receipt.contents, digest(page)
    if contents.get(ts) != content:
        contents.pop(ts, None)
        await reply.send(
            "chat.update",
            reserved=essential,
            ts=ts,
            text=page.text,
            blocks=page.blocks,
            metadata=reply.metadata,
        )
        contents[ts] = content


async def _delete(reply: Reply, ts: str) -> None:
    with suppress(Refused):
        await reply.send("chat.delete", ts=ts)
    reply.receipt.pages.remove(ts)


async def _stop_stream(reply: Reply, ts: str) -> None:
    with suppress(Refused):  # It has expired, or the reader stopped it.
        await reply.send("chat.stopStream", reserved=True, ts=ts, metadata=reply.metadata)
    reply.receipt.stream = None


async def _adapt(reply: Reply, ts: str | None, refusal: Refused) -> None:
    receipt = reply.receipt
    if refusal.code in BAD_CONTENT and not receipt.plain:
        receipt.plain = True
    elif not ts or refusal.bad_token:
        raise refusal
    elif refusal.code == "streaming_state_conflict":
        await _stop_stream(reply, ts)
    else:  # The message is gone, or cannot be edited. A new one may still be allowed.
        await _delete(reply, ts)
        receipt.whole = True
