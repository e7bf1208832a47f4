from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from bot.agent.items import Conversation, Item
    from bot.app.stores import Stores

NAME_HELP = "A link to the thread in Slack, or an id that `threadbot export` lists."


def export(conversation: Annotated[str | None, typer.Argument(help=NAME_HELP)] = None) -> None:
    """Print a conversation as JSON, or list the conversations."""
    from bot.cli.running import with_stores

    async def read(stores: "Stores") -> str:
        if conversation:
            return as_json(await stores.conversations.log(await find(stores, conversation)))
        return "\n".join(map(str, await stores.conversations.recent()))

    print(with_stores(read))


def as_json(items: list["Item"]) -> str:
    from pydantic_core import to_json

    return to_json(items, indent=2).decode()


async def find(stores: "Stores", name: str) -> "Conversation":
    from bot.errors import SetupError
    from bot.slack.links import parse_permalink

    link = parse_permalink(name)
    for conversation in await stores.conversations.recent():
        if str(conversation) == name or (link and conversation[1:] == (link.channel, link.thread)):
            return conversation
    raise SetupError("No such conversation is stored. `threadbot export` lists those that are.")
