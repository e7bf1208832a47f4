"""What a stored post or click adds to the log. This runs under the lease, so it can trust the state."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.agent.items import Decision, Erased, Item, Message, ModelReply, Person, TurnEnded, now
from bot.slack.access import refusal
from bot.slack.help import help_text
from bot.slack.incoming.attachments import Attachments, described
from bot.slack.incoming.backfill import read_thread
from bot.slack.incoming.clicks import CLOSED
from bot.slack.incoming.intake import Intake, bare_words
from bot.slack.incoming.message_text import message_files
from bot.slack.incoming.transcriber import Transcriber, with_files
from bot.slack.outgoing.presence import Presence
from bot.store.catalog import Catalog
from bot.store.entries import Post
from bot.store.journal import Journal
from bot.store.usage import Ledger

SYSTEM = Person(id="", name="system")


@dataclass(frozen=True)
class Admission:
    intake: Intake
    transcriber: Transcriber
    attachments: Attachments
    presence: Presence
    ledger: Ledger
    catalog: Catalog

    async def post(self, post: Post, journal: Journal) -> Sequence[Item]:
        state = journal.state
        known, joined = state.messages.get(post.id), bool(state.turns)
        if (known or post.edit) and (not post.explicit or (known and (known.addressed or known.deleted))):
            if post.edit:
                await self._correct(post, journal)
            return []
        asker = (
            await self._asker(post, journal)
            if post.explicit or (post.asks and joined and not state.muted)
            else None
        )
        if not asker:
            return [await self._message(post, journal)] if joined and not known else []
        if known or post.edit:  # It was context, and is now a question.
            await journal.revise(lambda message: Erased() if message.id == post.id else message)
        unread = not joined and (post.id != journal.conversation.thread or journal.missed_replies)
        if unread or message_files(post.message):  # This will take a while.
            await self.presence.begin(journal, post.id)
        earlier = await self._backfill(post, journal) if unread else []
        question = (await self._message(post, journal)).model_copy(
            update={"author": asker, "addressed": True}
        )
        if not state.turn and bare_words(post.message, self.intake.workspace.own_id) in ("", "help"):
            answer = ModelReply(text=help_text((await self.catalog.read()).tools))
            return [*earlier, question, answer, TurnEnded(outcome="answered")]
        return [*earlier, question]

    async def decision(self, decision: Decision, journal: Journal) -> Sequence[Item]:
        user, state = decision.by.id, journal.state
        call = next(
            (turn.calls[decision.call_id] for turn in state.turns.values() if decision.call_id in turn.calls),
            None,
        )
        if call and call.decision and call.decision.by.id == user:  # A double click.
            return []
        if not (call and call.awaits_decision and call.deadline and call.deadline > now()):
            await self._tell(journal, user, CLOSED)
        elif user not in (call.origin.asker.id, *self.intake.settings.approvers):
            await self._tell(journal, user, f"Only <@{call.origin.asker.id}> or an approver can decide this.")
        else:
            name = (await self.intake.people.names([user])).get(user, user)
            return [decision.model_copy(update={"by": Person(id=user, name=name)})]
        return []

    async def _asker(self, post: Post, journal: Journal) -> Person | None:
        """The post's author, if they may have an answer."""
        user, settings = post.message["user"], self.intake.settings
        profile = await self.intake.people.get(user)
        if words := refusal(settings, profile, journal.conversation.channel):
            if not post.explicit:  # They may only be talking to the others in the thread.
                return None
        elif wait_s := await self.ledger.admit_message(user, post.id, settings.messages_per_minute):
            words = f"The limit is {settings.messages_per_minute} messages a minute. Ask again in {wait_s} s."
        else:
            return profile.person
        await self._tell(journal, user, words, in_thread=post.id != journal.conversation.thread)
        return None

    async def _message(self, post: Post, journal: Journal) -> Message:
        messages = await self.transcriber.transcribe([post.message])
        return (await with_files(self.attachments, journal.conversation, messages, [post.message]))[0]

    async def _backfill(self, post: Post, journal: Journal) -> list[Message]:
        conversation = journal.conversation
        thread = await read_thread(self.intake.workspace.api, conversation, before=post.id)
        for message in thread.later:
            await self.intake.posted(conversation.channel, message)
        earlier = [message for message in thread.earlier if message["ts"] not in journal.state.messages]
        messages = await with_files(
            self.attachments, conversation, await self.transcriber.transcribe(earlier), earlier
        )
        if thread.omissions:
            messages.insert(1, Message(author=SYSTEM, text=thread.omissions, addressed=False))
        return messages

    async def _correct(self, post: Post, journal: Journal) -> None:
        [edited] = await self.transcriber.transcribe([post.message])
        # An edit can take files away, but not add any.
        files = {
            described(post.id, file).id
            for file in message_files(post.message)
            if file.get("mode") != "tombstone"
        }
        revision = float((post.message.get("edited") or {}).get("ts") or 0)

        def corrected(message: Message) -> Message:
            if message.id != post.id or message.deleted or revision < message.revision:
                return message
            kept = tuple(file for file in message.attachments if file.id in files)
            return message.model_copy(update={"text": edited.text, "attachments": kept, "revision": revision})

        await journal.revise(corrected)

    async def _tell(self, journal: Journal, user: str, words: str, *, in_thread: bool = True) -> None:
        # Slack shows a private note in a thread only once that thread has a reply.
        _, channel, thread = journal.conversation
        await self.intake.workspace.api.tell_privately(user, channel, thread if in_thread else None, words)
