"""Who may use the bot, and where. A deny list beats an allow list."""

from bot.config import Settings
from bot.slack.people import Profile

ANY_DM = "DM"


def refusal(settings: Settings, profile: Profile, channel: str) -> str:
    """Why this person may not use the bot in this channel, in words for them. Empty if they may."""
    user, standing = profile.person.id, profile.standing
    listed = user in settings.allowed_users
    if user in settings.denied_users or standing == "deactivated" or (settings.allowed_users and not listed):
        return "I am not enabled for you. Whoever runs me can change that."
    if standing == "guest" and not (listed or settings.allow_guests):
        return "I am not enabled for guests of this workspace. Whoever runs me can change that."
    if standing == "external" and not (listed or settings.allow_external):
        return "I am not enabled for people from other organisations. Whoever runs me can change that."
    if not is_open(settings, channel):
        return "I am not enabled in this conversation. Whoever runs me can change that."
    return ""


def is_open(settings: Settings, channel: str) -> bool:
    names = {channel, ANY_DM} if channel.startswith("D") else {channel}
    allowed = not settings.allowed_channels or not names.isdisjoint(settings.allowed_channels)
    return allowed and names.isdisjoint(settings.denied_channels)
