"""Content is read only if the asker can see it, and so could everyone who will see the answer."""

from dataclasses import dataclass

from bot.agent.items import Origin
from bot.config import Settings
from bot.slack.api import Api, Json, Refused
from bot.slack.people import People

SHARED = ("is_shared", "is_ext_shared", "is_org_shared", "is_pending_ext_shared")
PRIVATE = ("is_private", "is_im", "is_mpim")


@dataclass(frozen=True)
class Visibility:
    api: Api
    people: People
    settings: Settings

    async def allows(self, origin: Origin, channel: str) -> bool:
        here = origin.conversation
        if channel == here.channel:
            return True
        if channel in self.settings.denied_channels:
            return False
        try:
            source, destination = await self._about(channel), await self._about(here.channel)
            if any(map(destination.get, SHARED)):
                return False
            if any(map(source.get, PRIVATE)):
                return here.direct and origin.asker.id in await members(self.api, channel)
            # A public channel is open to every full member, but to a guest only if they are in it.
            audience = {origin.asker.id} | (set() if here.direct else await members(self.api, here.channel))
            return await self.people.all_members(audience - await members(self.api, channel))
        except Refused:
            return False

    async def _about(self, channel: str) -> Json:
        return dict((await self.api.call("conversations.info", channel=channel))["channel"])


async def members(api: Api, channel: str) -> set[str]:
    pages = api.pages("conversations.members", "members", channel=channel, limit=1000)
    return {member async for page in pages for member in page}
