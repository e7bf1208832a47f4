from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from collections.abc import AsyncIterator

    from bot.app.checks import Finding

COLOURS = {"ok": "green", "warn": "yellow", "FAIL": "red"}


def doctor() -> None:
    """Check Slack, the model, Redis, the workers and the tools."""
    from bot.app.doctor import examine
    from bot.cli.running import prepare

    if not report(examine(prepare(log_level="error"))):
        raise typer.Exit(1)


def report(findings: "AsyncIterator[Finding]") -> bool:
    """Print each as it comes, and return whether none was a failure."""
    import asyncio

    async def show() -> bool:
        passed = True
        async for finding in findings:
            verdict = typer.style(f"{finding.verdict:4}", COLOURS[finding.verdict])
            typer.echo(f"{verdict}  {finding.subject:9}  {finding.words}")
            passed &= finding.verdict != "FAIL"
        return passed

    return asyncio.run(show())
