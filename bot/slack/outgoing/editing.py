"""Bring a reply's messages into line with its view, by posting and editing. Safe to repeat at any point."""

from contextlib import suppress

from bot.slack.api import Refused
from bot.slack.outgoing.render import Page, render
from bot.slack.outgoing.reply import Reply, digest

BAD_CONTENT = {
    *("invalid_blocks", "invalid_blocks_format", "block_mismatch", "only_one_table_allowed", "no_text"),
    *("msg_too_long", "msg_blocks_too_long", "msg_blocks_too_many", "invalid_arguments"),
}
UNEDITABLE = {"message_not_found", "cant_update_message", "edit_window_closed"}


async def write(reply: Reply, *, essential: bool) -> None:
    """An essential write may use the edit that was reserved."""
    while not await _reconcile(reply, essential):
        await reply.save()


async def _reconcile(reply: Reply, essential: bool) -> bool:
    """Returns False after a refusal that has changed the plan."""
    receipt, final = reply.receipt, reply.view.turn.ending
    if receipt.whole and not essential:
        return True
    if receipt.stream:
        with suppress(Refused):  # It has expired, or the reader stopped it.
            await reply.send("chat.stopStream", reserved=True, ts=receipt.pages[0], metadata=reply.metadata)
        receipt.stream = None
    pages = render(reply.view, plain=receipt.plain)
    for index, page in enumerate(pages):
        ts = receipt.pages[index] if index < len(receipt.pages) else None
        try:
            await (_edit(reply, ts, page, essential) if ts else _post(reply, page))
        except Refused as refusal:
            await _adapt(reply, ts, refusal)
            return False
    for ts in receipt.pages[len(pages) :] if final else ():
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


async def _adapt(reply: Reply, ts: str | None, refusal: Refused) -> None:
    receipt = reply.receipt
    if ts and refusal.code == "streaming_state_conflict":
        await reply.send("chat.stopStream", reserved=True, ts=ts, metadata=reply.metadata)
    elif refusal.code in BAD_CONTENT and not receipt.plain:
        receipt.plain = True
    elif ts and refusal.code in UNEDITABLE | BAD_CONTENT:
        await _delete(reply, ts)
        receipt.whole = True
    else:
        raise refusal
