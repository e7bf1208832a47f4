"""The agent for a conversation: its channel's model, instructions and tools."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

from bot.agent import prompt
from bot.agent.items import Conversation
from bot.agent.loop import Agent
from bot.agent.model import Model
from bot.agent.steps import Limits
from bot.app.stores import Stores
from bot.channels import Channel
from bot.config import Settings
from bot.store.catalog import Offer
from bot.workers.briefing import Briefed
from bot.workers.spending import Metered

ANY_CHANNEL = Channel()


@dataclass(frozen=True)
class Agents:
    settings: Settings
    stores: Stores
    models: Callable[[str], Model]
    offer: Callable[[], Awaitable[Offer]]
    channels: Mapping[str, Channel]

    async def of(self, conversation: Conversation) -> Agent:
        settings, stores = self.settings, self.stores
        channel, offered = self.channels.get(conversation.channel, ANY_CHANNEL), (await self.offer()).tools
        model = Briefed(self.models(channel.model or settings.model), stores.memories, stores.files)
        return Agent(
            Metered(model, stores.ledger, settings),
            {name: offered[name] for name in sorted(channel.choose(offered))},
            "\n\n".join(filter(None, (prompt.INSTRUCTIONS, settings.instructions, channel.instructions))),
            Limits(model_steps=settings.max_steps, context_tokens=settings.compact_at_tokens),
        )
