"""Clicks on a reply's buttons. Slack never sends one twice, so none is acknowledged before it is stored."""

from dataclasses import dataclass

from bot.agent.items import Conversation, Decision, Person
from bot.slack.access import refusal
from bot.slack.api import Json, time_of
from bot.slack.incoming.intake import Intake
from bot.store.usage import Ledger

CLOSED = "That request is no longer open."


@dataclass(frozen=True)
class Clicks:
    intake: Intake
    ledger: Ledger

    async def receive(self, body: Json) -> None:
        workspace, action, user = self.intake.workspace, body["actions"][0], body["user"]["id"]
        conversation = workspace.conversation(body["channel"]["id"], body["message"])
        match action["action_id"]:
            case "approve" | "deny":
                await self._decide(conversation, user, action)
            case "stop":
                await self.intake.stop(conversation, user, key=f"stop:{action['value']}")
            case "feedback":
                await self._rate(conversation, user, body["message"]["ts"], action["value"] == "good")

    async def _rate(self, conversation: Conversation, user: str, reply: str, good: bool) -> None:
        """Anyone who may use the bot here has one vote on each answer."""
        if not refusal(self.intake.settings, await self.intake.people.get(user), conversation.channel):
            day = time_of(reply).date()
            await self.ledger.record_feedback(user, reply, day, "good" if good else "bad")

    async def _decide(self, conversation: Conversation, user: str, action: Json) -> None:
        """Whether this person's decision counts is settled under the lease, where the call is known."""
        by = Person(id=user, name=user)
        decision = Decision(call_id=action["value"], approved=action["action_id"] == "approve", by=by)
        key = f"click:{user}:{action['action_ts']}"
        if not await self.intake.conversations.submit(conversation, decision, key=key):
            api = self.intake.workspace.api
            await api.tell_privately(user, conversation.channel, conversation.thread, CLOSED)
