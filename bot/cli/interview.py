"""Set-up's questions. Each answer is tried at once, and saved if it works, so Ctrl-C loses nothing."""

import os
from collections.abc import AsyncIterator, Callable

import typer

from bot import envfile
from bot.app import checks, manifest
from bot.cli.doctor import report
from bot.cli.running import prepare
from bot.config import OPENAI_URL, Settings, load_settings

Check = Callable[[Settings], AsyncIterator[checks.Finding]]
Answers = dict[str, str]

NO_SLACK = "Then talk to the agent here, now or with `threadbot chat`. `threadbot setup` adds Slack later."
CREATE = "\nOpen this link, choose the workspace, and press Next and Create:\n\n{link}"
BOT_TOKEN = "\nUnder OAuth & Permissions, install it. Copy the Bot User OAuth Token (xoxb-...)."
APP_TOKEN = "\nUnder Basic Information, generate an App-Level Token (xapp-...) with connections:write."
SERVER = "\nWhere does the model run? For Ollama, enter http://localhost:11434/v1."


def interview(*, agent: bool = False) -> bool:
    """Returns whether Slack is set up. Either way, the model is."""
    settings = prepare(log_level="error")
    typer.echo(f"Setting up Threadbot. What works is saved in {envfile.PATH.resolve()}.\n")
    in_slack = bool(settings.slack_bot_token) or typer.confirm(
        "Do you have a Slack workspace where you can add an app?", default=True
    )
    if in_slack:
        _set_up_slack(settings, agent)
    else:
        typer.echo(NO_SLACK)
    _set_up_model(settings)
    typer.echo()
    return in_slack


def _set_up_slack(settings: Settings, agent: bool) -> None:
    if not settings.slack_bot_token:
        typer.echo(CREATE.format(link=manifest.link(agent=agent)))
    if not (settings.slack_bot_token and _works("Bot token", checks.bot_token, {})):
        typer.echo(BOT_TOKEN)
        _insist("Bot token", checks.bot_token, lambda: {"SLACK_BOT_TOKEN": _secret("Bot token")})
    if "SLACK_APP_TOKEN" in settings.missing() or not _works("Events", checks.events, {}):
        typer.echo(APP_TOKEN)
        _insist("Events", checks.events, lambda: {"SLACK_APP_TOKEN": _secret("App-level token")})


def _set_up_model(settings: Settings) -> None:
    url, model = settings.openai_base_url, settings.model
    if (
        "OPENAI_API_KEY" not in settings.missing()
        and typer.confirm(f"\nUse {model} at {url}?", default=True)
        and _works("Model", checks.models, {})
    ):
        return

    def ask() -> Answers:
        nonlocal url, model
        url = typer.prompt("Server", default=url).strip()
        # Asked each time, so that one server's key never goes to another.
        key = _secret("API key" if url == OPENAI_URL else "API key, if it needs one")
        model = typer.prompt("Model", default=model)
        return {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": key, "MODEL": model}

    typer.echo(SERVER)
    _insist("Model", checks.models, ask)


def _secret(question: str) -> str:
    return str(typer.prompt(f"{question} (not shown)", default="", show_default=False, hide_input=True))


def _works(subject: str, check: Check, answers: Answers) -> bool:
    async def tried() -> AsyncIterator[checks.Finding]:
        async for finding in check(load_settings(answers).model_copy(update={"fallback_models": ()})):
            yield finding

    return report(checks.run(subject, tried()))


def _insist(subject: str, check: Check, ask: Callable[[], Answers]) -> None:
    while not _works(subject, check, answers := {name: text.strip() for name, text in ask().items()}):
        pass
    envfile.save(answers)
    for name, value in answers.items():
        if (os.environ.pop(name, "") or value) != value:
            typer.echo(
                f"Your shell sets {name} too, and would win over .env. Unset it before the next start."
            )
