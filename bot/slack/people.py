"""Who people are. A known person is answered at once, and looked up again behind the scenes."""

import asyncio
import time
from collections.abc import AsyncGenerator, Collection
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from typing import Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from bot.agent.items import Person
from bot.agent.text import clean
from bot.slack.api import Json, Refused, SlackError
from bot.slack.workspace import Workspace

FRESH_S = 300
USABLE_S = 24 * 3600
MAX_KNOWN = 10_000
MAX_LOOKUPS = 40  # At once, of the 100 a minute that Slack allows.

Standing = Literal["member", "colleague", "guest", "external", "deactivated"]


@dataclass(frozen=True)
class Profile:
    person: Person
    standing: Standing  # A colleague belongs to another workspace of the same organisation.
    read_at: float = field(default_factory=time.monotonic)

    @property
    def age_s(self) -> float:
        return time.monotonic() - self.read_at


class People:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._known: dict[str, Profile] = {}
        self._lookups: dict[str, asyncio.Task[Profile]] = {}

    async def get(self, user: str, *, max_age_s: float = USABLE_S) -> Profile:
        known = self._known.get(user)
        if known and known.age_s < min(FRESH_S, max_age_s):
            return known
        if not (lookup := self._lookups.get(user)):
            lookup = self._lookups[user] = asyncio.create_task(self._look_up(user))
            lookup.add_done_callback(lambda done: done.cancelled() or done.exception())
        return known if known and known.age_s < max_age_s else await asyncio.shield(lookup)

    async def names(self, users: Collection[str]) -> dict[str, str]:
        """As many as can be had quickly. The others are shown by their ids."""
        own = {self._workspace.own_id: self._workspace.own_name}
        if missing := [user for user in users if user not in own and not self._knows(user, USABLE_S)]:
            with suppress(TimeoutError):
                async with asyncio.timeout(2):
                    await asyncio.gather(*map(self.get, missing[:MAX_LOOKUPS]), return_exceptions=True)
        return {user: self._known[user].person.name for user in users if user in self._known} | own

    async def all_members(self, users: Collection[str]) -> bool:
        """Whether each of them is a full member here, or can read nothing at all."""
        async with aclosing(self._fresh_profiles(users)) as profiles:
            async for profile in profiles:
                if profile.standing not in ("member", "deactivated"):
                    return False
        return True

    async def _fresh_profiles(self, users: Collection[str]) -> AsyncGenerator[Profile, None]:
        wanted = set(users)
        if sum(not self._knows(user, FRESH_S) for user in wanted) > MAX_LOOKUPS:
            async for page in self._workspace.api.pages("users.list", "members", limit=1000):
                for user in page:
                    if user["id"] in wanted:
                        wanted.remove(user["id"])
                        yield self._keep(user)
                if not wanted:
                    break
        for id in wanted:
            yield await self.get(id, max_age_s=FRESH_S)

    def _knows(self, user: str, max_age_s: float) -> bool:
        return user in self._known and self._known[user].age_s < max_age_s

    async def _look_up(self, user: str) -> Profile:
        try:
            found = (await self._workspace.api.call("users.info", user=user))["user"]
        except Refused as refusal:
            if refusal.code not in ("user_not_found", "user_not_visible"):
                raise SlackError(refusal.code) from None
            found = {"id": user}
        finally:
            del self._lookups[user]
        return self._keep(found)

    def _keep(self, user: Json) -> Profile:
        id, details = user["id"], user.get("profile") or {}
        name = details.get("display_name") or details.get("real_name") or user.get("name") or id
        person = Person(id=id, name=clean(name), timezone=_zone(user), team=user.get("team_id") or "")
        self._known.pop(id, None)  # So that the first is always the one read longest ago.
        self._known[id] = Profile(person, self._standing(user))
        if len(self._known) > MAX_KNOWN:
            del self._known[next(iter(self._known))]
        return self._known[id]

    def _standing(self, user: Json) -> Standing:
        workspace, organisation = self._workspace, user.get("enterprise_user") or {}
        here = workspace.id in (user.get("team_id"), *organisation.get("teams", ()))
        if user.get("deleted"):
            return "deactivated"
        if not (
            here or (workspace.enterprise_id and organisation.get("enterprise_id") == workspace.enterprise_id)
        ):
            return "external"
        if user.get("is_restricted") or user.get("is_ultra_restricted"):
            return "guest"
        return "member" if here else "colleague"


def _zone(user: Json) -> str:
    try:
        return ZoneInfo(user.get("tz") or "UTC").key
    except (ZoneInfoNotFoundError, ValueError):
        return "UTC"
