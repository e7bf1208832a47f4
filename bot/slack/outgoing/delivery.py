"""Keep a reply current at Slack's pace. Frames may be skipped; the last lands, or the asker is told why.

The view changes during every await, so a write is planned from one `Frame` and recorded as that frame.
If it showed something newer, the next write finds nothing to do.
"""

import asyncio
import logging
import time
from contextlib import suppress
from math import inf

from bot import metrics
from bot.slack.api import Refused, SlackError, Throttled
from bot.slack.outgoing import editing, pacing, streaming
from bot.slack.outgoing.presence import Presence
from bot.slack.outgoing.reply import BLANK, Frame, Reply
from bot.store.budgets import Balance

RECHECK_S = 1.0
GIVE_UP_S = 3600

log = logging.getLogger(__name__)


class Delivery:
    def __init__(self, reply: Reply, presence: Presence, *, native: bool) -> None:
        self._reply, self._view, self._receipt = reply, reply.view, reply.receipt
        self._presence, self._native = presence, native
        self._api = reply.workspace.api
        self._edits = self._api.limit("chat.update")
        self._reserved = self._landed = False
        self._marked_undecided: bool | None = None
        self._reserve_at = self._retry_at = self._spare_at = 0.0
        self._words_since = self._progress_since = self._failing_since = 0.0

    async def follow(self) -> None:
        """Return once the reply is final, or the view is waiting and no write is due soon."""
        view = self._view
        while not (view.turn.ending and (self._landed or self._receipt.closed)):
            view.changed.clear()
            view.stepped.clear()
            frame = Frame.of(view)
            essential = self._essential(frame)
            due = max(self._retry_at, 0 if essential else await self._due(frame))
            if due <= time.time():
                await self._write()
                continue
            await self._mark()
            if essential or not view.waiting or due <= time.time() + pacing.LONGEST_GAP_S:
                # More words do not bring a write forward, so there is no need to wake for each.
                await _wait(view.stepped if self._words_since or essential else view.changed, due)
            elif await self._rest():
                return
        await self._release()
        if not self._reply.journal.state.turn:  # Otherwise the mark is the next turn's.
            await self._presence.end(self._reply.journal)

    def _essential(self, frame: Frame) -> bool:
        """Whether someone depends on this frame's being shown."""
        return not self._receipt.closed and (frame.final or frame.approvals != self._receipt.frame.approvals)

    async def _due(self, frame: Frame) -> float:
        """When to show a frame that could be skipped."""
        receipt, now = self._receipt, time.time()
        # After a crash or a broken stream, the old half answer stands until there is a new one.
        words = frame.words not in (receipt.frame.words, BLANK.words)
        progress = frame.progress != receipt.frame.progress
        self._words_since = (self._words_since or now) if words else 0
        if receipt.closed or receipt.whole or not await self._reserve():
            return inf  # With no last edit to count on, the answer is posted whole.
        if words:
            due = pacing.words_due(receipt.shown, self._words_since, await self._budget())
        elif progress:
            self._progress_since = self._progress_since or now
            due = pacing.progress_due(receipt.shown, self._progress_since, await self._budget())
        else:
            return inf
        return max(due, self._spare_at)

    async def _reserve(self) -> bool:
        if not self._reserved and time.time() >= self._reserve_at:
            self._reserved = await self._api.budgets.reserve(self._edits, self._reply.holder)
            self._reserve_at = 0 if self._reserved else time.time() + RECHECK_S
        return self._reserved

    async def _release(self) -> None:
        self._reserved = False
        await self._api.budgets.release(self._edits, self._reply.holder)
        if self._native:
            await streaming.release(self._reply)

    async def _budget(self) -> Balance:
        budget = await self._api.budgets.balance(self._edits)
        if self._receipt.stream:
            appends = await self._api.budgets.balance(self._api.limit("chat.appendStream"))
            if appends.spare > 0:  # Otherwise editing will take over.
                return budget._replace(spare=appends.spare)
        return budget

    async def _mark(self) -> None:
        turn, journal = self._view.turn, self._reply.journal
        undecided, question = bool(turn.undecided), turn.questions[0]
        if turn.ending or undecided == self._marked_undecided:
            return
        self._marked_undecided = undecided
        if undecided:
            await self._presence.suspend(journal)
        elif not question.scheduled:
            await self._presence.begin(journal, question.id, question.text)

    async def _rest(self) -> bool:
        """Leave the reply for any process to take up. Returns False if the turn has moved on meanwhile."""
        if self._view.turn.undecided:  # A person can take an hour.
            await self._release()
        await self._reply.save()
        return self._view.waiting and not self._view.stepped.is_set()

    async def _write(self) -> None:
        reply, receipt, view = self._reply, self._receipt, self._view
        essential = True
        try:
            if receipt.posting:
                await reply.look()
            frame, chars, began = Frame.of(view), len(view.text), time.time()
            essential = self._essential(frame)
            if not (self._native and await streaming.write(reply)):
                await editing.write(reply, essential=essential)
        except Throttled as throttled:
            at = time.time() + min(throttled.wait_s, RECHECK_S)  # The budget itself knows how long.
            if not essential:  # The last edit has a slot of its own, and need not wait for this one's.
                self._spare_at = at
            elif self._failing_s() < GIVE_UP_S:
                self._retry_at = at
            else:
                await self._failed(throttled)
        except SlackError as error:
            await self._failed(error)
        else:
            if chars and not receipt.shown.began and not view.turn.deliveries:
                metrics.FIRST_WORDS.observe(view.age_s)
            receipt.frame, receipt.shown = frame, receipt.shown.after(chars, began)
            self._words_since = self._progress_since = self._failing_since = 0
            self._landed = frame.final
            self._reserved &= not essential

    def _failing_s(self) -> float:
        self._failing_since = self._failing_since or time.time()
        return time.time() - self._failing_since

    async def _failed(self, error: SlackError) -> None:
        failing_s = self._failing_s()
        if failing_s < GIVE_UP_S and (not isinstance(error, Refused) or error.bad_token):
            # Also time for a post whose answer was lost to show in the thread.
            self._retry_at = time.time() + min(max(failing_s, 1), 30)
            return
        log.error("the reply cannot be delivered: %s", error)
        await self._explain(error)
        self._receipt.closed = True
        await self._reply.save()

    async def _explain(self, error: SlackError) -> None:
        journal, reason = self._reply.journal, str(error).replace("_", " ")
        text = f"I could not post my answer in <#{journal.conversation.channel}>: {reason}."
        if asker := self._view.turn.asker.id:
            with suppress(SlackError):
                await self._api.call("chat.postMessage", guard=journal.confirm, channel=asker, text=text)


async def _wait(change: asyncio.Event, until: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(min(until - time.time(), RECHECK_S)):
            await change.wait()
