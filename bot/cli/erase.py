from typing import TYPE_CHECKING, Annotated

import typer

from bot.cli.export import NAME_HELP, find

if TYPE_CHECKING:
    from bot.app.stores import Stores


def erase(
    conversation: Annotated[str | None, typer.Argument(help=NAME_HELP)] = None,
    person: Annotated[str | None, typer.Option(help="A member id, like U0123ABCD.")] = None,
) -> None:
    """Erase a conversation, or a person's data. Slack keeps its own copy."""
    from bot.cli.running import with_stores
    from bot.store.erasure import erase_person

    if bool(conversation) == bool(person):
        raise typer.BadParameter("give either a conversation or --person.")

    async def run(stores: "Stores") -> str:
        if person:
            count = await erase_person(
                person, stores.conversations, stores.memories, stores.schedules, stores.ledger
            )
            return f"Erased {person}'s memories, schedules, usage, and messages in {count} conversations."
        found = await find(stores, conversation or "")
        await stores.conversations.erase(found)
        return f"Erased {found}."

    print(with_stores(run))
