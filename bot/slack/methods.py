"""Every Web API method that the bot calls, with Slack's documented limit and the scopes that it needs."""

from typing import NamedTuple


class Method(NamedTuple):
    per_minute: int
    scopes: tuple[str, ...] = ()
    repeatable: bool = True  # Whether it is harmless to send again when the outcome is unknown.


WRITE = ("chat:write",)
HISTORY = ("channels:history", "groups:history", "im:history", "mpim:history")
CHANNELS = ("channels:read", "groups:read", "im:read", "mpim:read")
AGENT_SCOPE = "assistant:write"
SEARCH_SCOPE = "search:read.public"

METHODS = {
    "agents.sessions.setStatus": Method(50, (AGENT_SCOPE,)),
    "apps.connections.open": Method(50),
    "assistant.search.context": Method(10, (SEARCH_SCOPE,)),
    "assistant.threads.setSuggestedPrompts": Method(100, (AGENT_SCOPE,)),
    "auth.test": Method(100),
    "chat.appendStream": Method(100, WRITE, repeatable=False),
    "chat.delete": Method(50, WRITE),
    "chat.postEphemeral": Method(100, WRITE, repeatable=False),
    "chat.postMessage": Method(300, WRITE, repeatable=False),
    "chat.startStream": Method(20, WRITE, repeatable=False),
    "chat.stopStream": Method(20, WRITE),
    "chat.update": Method(50, WRITE),
    "conversations.history": Method(50, HISTORY),
    "conversations.info": Method(50, CHANNELS),
    "conversations.members": Method(100, CHANNELS),
    "conversations.replies": Method(50, HISTORY),
    "files.info": Method(100, ("files:read",)),
    "files.upload_v2": Method(100, ("files:write",), repeatable=False),  # The SDK's three steps.
    "reactions.add": Method(50, ("reactions:write",)),
    "reactions.remove": Method(20, ("reactions:write",)),
    "users.conversations": Method(50, CHANNELS),
    "users.info": Method(100, ("users:read",)),
    "users.list": Method(20, ("users:read",)),
    "views.publish": Method(100),
}
