"""Keep a reply current at Slack's pace. Frames may be skipped; the last lands, or the asker is told why."""

import asyncio
import logging
import time
from contextlib import suppress
from math import inf

from bot import metrics
from bot.agent.state import Call
from bot.slack.api import Refused, SlackError, Throttled
from bot.slack.outgoing import editing, pacing, streaming
from bot.slack.outgoing.render import progress_line, verdict
from bot.slack.outgoing.reply import Frame, Reply, digest
from bot.store.budgets import Balance

RECHECK_S = 1.0
LINGER_S = 2.0  # How long a waiting turn keeps its lease for a write that is only nice to have.
GIVE_UP_S = 3600
BAD_TOKEN = {"invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive"}

log = logging.getLogger(__name__)


class Delivery:
    def __init__(self, reply: Reply, *, native: bool) -> None:
        self._reply, self._view, self._receipt, self._native = reply, reply.view, reply.receipt, native
        self._api = reply.workspace.api
        self._edits = self._api.limit("chat.update")
        self._reserved = False
        self._reserve_at = self._retry_at = self._words_since = self._failing_since = 0.0

    async def follow(self) -> bool:
        """Return True once the reply is final; False once the view is waiting and no write is due soon."""
        view, receipt = self._view, self._receipt
        while True:
            view.changed.clear()
            view.stepped.clear()
            final, frame = bool(view.turn.ending), self._frame()
            essential = (final or frame.approvals != receipt.frame.approvals) and not receipt.closed
            due = max(self._retry_at, 0 if essential else await self._due(frame))
            written = due <= time.time() and await self._write(essential)
            if final and (written or receipt.closed):
                await self._release()
                return True
            if view.waiting and not essential and due > time.time() + LINGER_S:
                if view.turn.undecided:  # A person can take an hour.
                    await self._release()
                await self._reply.save()
                return False
            # More words do not bring a write forward, so there is no need to wake for each.
            with suppress(TimeoutError):
                async with asyncio.timeout(min(due - time.time(), RECHECK_S)):
                    await (view.stepped if self._words_since or essential else view.changed).wait()

    async def _release(self) -> None:
        await self._api.budgets.release(self._edits, self._reply.holder)
        if self._native:
            await self._api.budgets.release(self._api.limit("chat.stopStream"), self._reply.holder)

    def _frame(self) -> Frame:
        view = self._view
        approvals = [verdict(part) for part in view.parts if isinstance(part, Call)]
        return Frame(digest(view.text), digest(approvals), digest(progress_line(view)))

    async def _due(self, frame: Frame) -> float:
        receipt, now = self._receipt, time.time()
        if receipt.closed or receipt.whole:
            return inf
        if not self._reserved and now >= self._reserve_at:
            self._reserved = await self._api.budgets.reserve(self._edits, self._reply.holder)
            self._reserve_at = now + RECHECK_S
        # After a crash or a broken stream, the old half answer stands until there is a new one.
        words = frame.words != receipt.frame.words and frame.words != Frame().words
        self._words_since = (self._words_since or now) if words else 0
        if not self._reserved:  # With no last edit to count on, the answer is posted whole.
            return inf
        if words:
            return pacing.words_due(receipt.shown, self._words_since, await self._budget())
        if frame.progress not in (receipt.frame.progress, Frame().progress):
            return pacing.progress_due(receipt.shown, now - self._view.age_s, await self._budget())
        return inf

    async def _budget(self) -> Balance:
        budget = await self._api.budgets.balance(self._edits)
        if self._receipt.stream:
            appends = await self._api.budgets.balance(self._api.limit("chat.appendStream"))
            return budget._replace(spare=appends.spare)
        return budget

    async def _write(self, essential: bool) -> bool:
        reply, receipt = self._reply, self._receipt
        try:
            if receipt.posting:
                await reply.look()
            frame, chars, began = self._frame(), len(self._view.text), time.time()
            if not (self._native and await streaming.write(reply)):
                await editing.write(reply, essential=essential)
        except SlackError as error:
            await self._failed(error)
            return False
        if chars and not receipt.shown.began and not self._view.turn.deliveries:
            metrics.FIRST_WORDS.observe(self._view.age_s)
        receipt.frame, receipt.shown = frame, receipt.shown.after(chars, began)
        self._words_since = self._failing_since = 0
        self._reserved &= not essential
        return True

    async def _failed(self, error: SlackError) -> None:
        now = time.time()
        if isinstance(error, Throttled):
            self._retry_at = now + min(error.wait_s, RECHECK_S)  # The budget itself knows how long.
            return
        self._failing_since = self._failing_since or now
        failing_s = now - self._failing_since
        if failing_s < GIVE_UP_S and (not isinstance(error, Refused) or error.code in BAD_TOKEN):
            # Also time for a post whose answer was lost to show in the thread.
            self._retry_at = now + min(max(failing_s, 1), 30)
            return
        log.error("the reply cannot be delivered: %s", error)
        await self._explain(error)
        self._receipt.closed = True
        await self._reply.save()

    async def _explain(self, error: SlackError) -> None:
        reply = self._reply
        reason = str(error).replace("_", " ")
        text = f"I could not post my answer in <#{reply.journal.conversation.channel}>: {reason}."
        if asker := self._view.turn.questions[-1].author.id:
            with suppress(SlackError):
                await self._api.call(
                    "chat.postMessage", guard=reply.journal.confirm, channel=asker, text=text
                )
