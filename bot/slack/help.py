"""What the bot can do, in words that cost no model call."""

from collections.abc import Collection

ABILITIES = {
    "read_file": "**Read what you share**: pictures, PDFs, Word, Excel, CSV, code and forwarded messages",
    "read_channel": "**Catch you up**: “summarise #support since Monday”",
    "fetch_url": "**Read the web**: paste a link",
    "run_python": "**Calculate** exactly",
    "bash": "**Run commands** in a sandbox, once you approve them",
    "remember": "**Remember** facts for this channel, or for you alone in a DM",
    "schedule": "**Remind you**: “on Friday at 9”, or “every weekday at 9”",
}
PROMPTS = {
    "Catch me up": "Summarise what happened in #general since yesterday.",
    "Set a reminder": "Remind me tomorrow at 9 to check my calendar.",
    "What can you do?": "help",
}


def help_text(tools: Collection[str]) -> str:
    abilities = "".join(f"- {ability}\n" for tool, ability in ABILITIES.items() if tool in tools)
    return (
        "Mention me in a channel or send me a DM. I read the thread and answer in it; after that, just reply."
        f"\n\n{abilities}\n"
        "In a thread, write `stop` to interrupt me, or `mute` to keep me quiet until the next mention."
    )
