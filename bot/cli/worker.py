from typing import Annotated

import typer


def worker(parent: Annotated[int | None, typer.Option(hidden=True)] = None) -> None:
    """Run a tool worker, on any machine that reaches the same Redis."""
    from bot.app.child import READY, follow_parent
    from bot.cli.running import loading, prepare, until_signalled
    from bot.errors import SetupError

    settings = prepare()
    with loading():
        from bot.app.worker import work

    async def work_for_parent(descriptor: int) -> None:
        report = follow_parent(descriptor)
        try:
            await work(settings, lambda: report(READY))
        except SetupError as error:
            report(str(error).encode())

    until_signalled(lambda: work(settings) if parent is None else work_for_parent(parent))
