import re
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
    if person and re.search(r"^[@<]|\s", person):
        raise typer.BadParameter("--person takes a member id, like U0123ABCD, not a name.")

    async def run(stores: "Stores") -> str:
        if person:
            erased = await erase_person(
                person, stores.conversations, stores.memories, stores.schedules, stores.ledger
            )
            counts = ", ".join(f"{name}: {count}" for name, count in erased._asdict().items())
            return f"Erased what was kept of {person} ({counts})."
        found = await find(stores, conversation or "")
        await stores.conversations.erase(found)
        return f"Erased {found}."

    print(with_stores(run))
