"""What a stored post or click adds to the log. This runs under the lease, so it can trust the state."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf

from bot.agent.items import Decision, Erased, Item, Message, ModelReply, Mute, Person, TurnEnded, now
from bot.agent.state import State
from bot.slack.access import is_open, refusal
from bot.slack.api import Json
from bot.slack.help import help_text
from bot.slack.incoming.attachments import Attachments, described
from bot.slack.incoming.backfill import read_backfill
from bot.slack.incoming.clicks import CLOSED
from bot.slack.incoming.intake import Intake
from bot.slack.incoming.message_text import message_files
from bot.slack.incoming.transcriber import Transcriber, edited_at
from bot.slack.outgoing.presence import Presence
from bot.store.catalog import Catalog
from bot.store.entries import Post
from bot.store.journal import Journal
from bot.store.usage import Ledger

SYSTEM = Person(id="", name="system")
MUTED = "Muted. I will stay out of this thread until someone mentions me."
HELD = "I will answer once <@{}> has decided on the request above."
UNREAD = "unread"  # A note that reading the thread failed, so that the next question tries again.
WORDLESS = "[A mention with no words: respond to what was said above.]"


@dataclass(frozen=True)
class Admission:
    intake: Intake
    transcriber: Transcriber
    attachments: Attachments
    presence: Presence
    ledger: Ledger
    catalog: Catalog

    async def post(self, post: Post, journal: Journal) -> Sequence[Item]:
        """A post is a question, a correction, a command, context, or nothing."""
        state = journal.state
        known = state.messages.get(post.id)
        dealt_with = known and (known.addressed or known.deleted)
        joined = bool(state.turns) and is_open(self.intake.settings, journal.conversation.channel)
        new_reply = joined and not known and not post.edit

        summons = post.explicit and not dealt_with
        follows_up = new_reply and post.asks and not state.muted
        if (summons or follows_up) and (asker := await self._asker(post, journal)):
            if known or post.edit:  # It was context until now.
                await journal.revise(lambda message: Erased() if message.id == post.id else message)
            return await self._question(post, asker, journal)
        if journal.unclean and not state.turn:  # The last holder may have marked what is now refused.
            await self.presence.end(journal)
        if post.edit:
            await self._correct(post, journal)
        if not new_reply:
            return []
        if self.intake.bare_words(post.message) == "mute":
            return await self._mute(post, journal)
        return await self._read([post.message], post, journal)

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

    async def _question(self, post: Post, asker: Person, journal: Journal) -> Sequence[Item]:
        state = journal.state
        may_have_others = post.id != journal.conversation.thread or post.edit or journal.missed_replies
        unread = (may_have_others and not _has_read_thread(state)) or journal.note(UNREAD)
        if state.turn and state.turn.undecided and state.turn.asker.id != asker.id:
            await self._tell(journal, asker.id, HELD.format(state.turn.asker.id))
        if unread or message_files(post.message):  # This will take a while.
            await self.presence.begin(journal, post.id)
        earlier = await self._backfill(post, journal) if unread else []
        [message] = await self._read([post.message], post, journal)
        question = message.model_copy(update={"author": asker, "addressed": True})

        words = self.intake.bare_words(post.message)
        wordless = post.explicit and words == ""
        if wordless and _ends_in_context([*state.messages.values(), *earlier]):
            return [*earlier, question.model_copy(update={"text": question.text or WORDLESS})]
        if (wordless or words == "help") and not state.turn:
            answer = ModelReply(text=help_text((await self.catalog.read()).tools))
            return [*earlier, question, answer, TurnEnded(outcome="answered")]
        return [*earlier, question]

    async def _backfill(self, post: Post, journal: Journal) -> list[Message]:
        conversation, state, workspace = journal.conversation, journal.state, self.intake.workspace
        backfill = await read_backfill(workspace.api, conversation, edited_at(post.message) or float(post.id))
        await journal.save_note(UNREAD, "yes" if backfill.failed else "")
        for message in backfill.later:
            await self.intake.posted(conversation.channel, message)
        first_turn_at = min((turn.questions[0].at.timestamp() for turn in state.turns.values()), default=inf)

        def is_logged(message: Json) -> bool:
            own_answer = workspace.wrote(message) and float(message["ts"]) > first_turn_at
            return own_answer or message["ts"] == post.id or message["ts"] in state.messages

        messages = await self._read([one for one in backfill.earlier if not is_logged(one)], post, journal)
        if backfill.omissions:
            messages.insert(1, Message(author=SYSTEM, text=backfill.omissions, addressed=False))
        return messages

    async def _read(self, originals: Sequence[Json], post: Post, journal: Journal) -> list[Message]:
        messages = await self.transcriber.transcribe(originals)
        files = await self.attachments.read(originals, journal, question_id=post.id)
        return [message.model_copy(update={"attachments": files[message.id]}) for message in messages]

    async def _correct(self, post: Post, journal: Journal) -> None:
        [edited] = await self.transcriber.transcribe([post.message])
        # An edit can take files away, but not add any.
        remaining = (file for file in message_files(post.message) if file.get("mode") != "tombstone")
        file_ids = {described(post.id, file).id for file in remaining}

        def corrected(message: Message) -> Message:
            if message.id != post.id or message.deleted or edited.revision < message.revision:
                return message
            files = tuple(file for file in message.attachments if file.id in file_ids)
            return message.model_copy(
                update={"text": edited.text, "attachments": files, "revision": edited.revision}
            )

        await journal.revise(corrected)

    async def _mute(self, post: Post, journal: Journal) -> Sequence[Item]:
        user = post.message["user"]
        words = refusal(
            self.intake.settings, await self.intake.people.get(user), journal.conversation.channel
        )
        await self._tell(journal, user, words or MUTED)
        return [] if words else [Mute()]

    async def _tell(self, journal: Journal, user: str, words: str, *, in_thread: bool = True) -> None:
        # Slack shows a private note in a thread only once that thread has a reply.
        _, channel, thread = journal.conversation
        await self.intake.workspace.api.tell_privately(user, channel, thread if in_thread else None, words)


def _has_read_thread(state: State) -> bool:
    """It is read for a person's first question. A reminder can fire in a thread whose history has expired."""
    return bool(state.summary) or any(one.addressed and not one.scheduled for one in state.messages.values())


def _ends_in_context(messages: Sequence[Message]) -> bool:
    """Whether there is something unanswered, such as an alert, that a bare mention may point at."""
    return next((not message.addressed for message in reversed(messages) if not message.deleted), False)
