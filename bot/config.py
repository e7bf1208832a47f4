"""Settings, read once from the environment and `.env`. A wrong one is named in a line, with its fix."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import parse_qs, unquote, urlsplit

from platformdirs import user_data_path
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    HttpUrl,
    SecretStr,
    ValidationError,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from bot import envfile
from bot.errors import SetupError

OPENAI_URL = "https://api.openai.com/v1"
QUOTES = "\"'“”‘’"
ID_TAIL = r"(?=.*\d|.{8})[A-Z0-9]+"  # With a digit, or long, so that GENERAL does not pass for an id.
OTHERS_NAMES = {"OPENAI_MODEL": "MODEL", "MODEL_NAME": "MODEL", "OPENAI_API_BASE": "OPENAI_BASE_URL"}


def _split(value: object) -> object:
    if not isinstance(value, str):
        return value
    if re.fullmatch(r"""\[\s*(["'].*)?\]""", value, re.DOTALL):  # As in JSON, but not an IPv6 address.
        value = value[1:-1]
    return re.findall(rf"[^\s,;{QUOTES}]+", value)


def _ids(pattern: str, fix: str) -> AfterValidator:
    def check(entries: tuple[str, ...]) -> tuple[str, ...]:
        entries = tuple("DM" if entry == "dm" else entry for entry in entries)
        for number, entry in enumerate(entries, 1):
            if not re.fullmatch(pattern, entry):
                raise ValueError(f"{entry if entry[0] in '#@' else f'entry {number}'} is not an id. {fix}")
        return entries

    return AfterValidator(check)


def _digits(value: object) -> object:
    """Left alone, 100.000 would be read as a hundred."""
    if isinstance(value, str) and not re.fullmatch(r"-?[\d_]+", value):
        raise ValueError("this is not a whole number. Write only digits")
    return value


def _json(value: object) -> object:
    try:
        return json.loads(value) if isinstance(value, str) else value
    except ValueError:
        raise ValueError("""this is not JSON. Write it like '{"max_tokens": 4096}'""") from None


def _token(value: SecretStr) -> SecretStr:
    if not re.fullmatch(r"[!-~]+", value.get_secret_value()):
        raise ValueError("it holds a space or a character that no token has. Copy it again")
    return value


def _url(value: str) -> str:
    try:
        HttpUrl(value)
    except ValidationError:
        raise ValueError("this is not a URL. Begin it with https://, or remove the setting") from None
    return value


def _home(path: Path) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 - Path's own raises for a user who does not exist


AnyCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
Names = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split)]
People = Annotated[
    Names, _ids(f"[UW]{ID_TAIL}", 'Use "Copy member ID" in the profile, which gives one like U0123ABCD')
]
Channels = Annotated[
    Names,
    _ids(f"DM|[CDG]{ID_TAIL}", "Use the one in the channel's details, like C0123ABCD, or DM for all DMs"),
]
Whole = Annotated[int, BeforeValidator(_digits)]
Token = Annotated[SecretStr, AfterValidator(_token)]
Place = Annotated[Path, AfterValidator(_home)]
ModelApi = Literal["responses", "chat"]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_ignore_empty=True, extra="ignore", frozen=True, allow_inf_nan=False)

    slack_bot_token: Token | None = None
    slack_app_token: Token | None = None
    slack_signing_secret: Token | None = None
    slack_api_url: Annotated[str, AfterValidator(_url)] = "https://slack.com/api/"
    slack_streaming: Annotated[Literal["edit", "native"], AnyCase] = "edit"
    slack_rate_factor: float = Field(1, gt=0)

    openai_api_key: SecretStr | None = None
    openai_base_url: str = OPENAI_URL
    model: str = "gpt-6.2-sol"
    model_api: Annotated[ModelApi | None, AnyCase] = None
    reasoning_effort: Annotated[
        Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None, AnyCase
    ] = None
    model_extra_body: Annotated[dict[str, Any], NoDecode, BeforeValidator(_json)] = {}
    model_stall_s: float = Field(120, gt=0)
    web_search: bool = False
    fallback_models: Names = ()
    fallback_base_url: str | None = None
    fallback_api_key: SecretStr | None = None
    fallback_model_api: Annotated[ModelApi | None, AnyCase] = None

    instructions: str = ""
    max_steps: Whole = Field(25, ge=1)
    compact_at_tokens: Whole = Field(100_000, ge=500)
    channels_file: Place | None = None

    tools: Names = ()
    tool_modules: Names = ()
    mcp_config: Place | None = None
    require_approval: Names = ()
    skip_approval: Names = ()
    approvers: People = ()
    sandbox_network: bool = False
    fetch_private_hosts: Names = ()

    allow_guests: bool = False
    allow_external: bool = False
    allowed_users: People = ()
    denied_users: People = ()
    allowed_channels: Channels = ()
    denied_channels: Channels = ()

    daily_tokens_per_person: Whole = Field(10_000_000, ge=1)
    daily_tokens_per_channel: Whole = Field(30_000_000, ge=1)
    daily_tokens: Whole = Field(200_000_000, ge=1)
    messages_per_minute: Whole = Field(30, ge=1)

    redis_url: SecretStr | None = None
    data_dir: Place = Field(default_factory=lambda: user_data_path("threadbot"))
    retention_days: Whole = Field(30, ge=2)

    http_port: Whole | None = Field(None, ge=1, le=65535)
    http_host: str = "127.0.0.1"
    log_level: Annotated[Literal["debug", "info", "warning", "error"], AnyCase] = "info"

    @model_validator(mode="before")
    @classmethod
    def _as_meant(cls, given: dict[str, Any]) -> dict[str, Any]:
        values = {name: tidy for name, value in given.items() if (tidy := _tidy(value)) != ""}
        bot, app = values.get("slack_bot_token"), values.get("slack_app_token")
        if str(bot).startswith("xapp-") and str(app).startswith("xoxb-"):
            values |= {"slack_bot_token": app, "slack_app_token": bot}
        return values

    def missing(self) -> list[str]:
        """What `serve` cannot start without, and `setup` asks for."""
        present = {
            "SLACK_BOT_TOKEN": self.slack_bot_token,
            "SLACK_APP_TOKEN": self.slack_app_token or self.slack_signing_secret,
            "OPENAI_API_KEY": self.openai_api_key or self.openai_base_url != OPENAI_URL,
        }
        return [name for name, value in present.items() if not value]

    def require_slack(self) -> None:
        if missing := self.missing():
            raise SetupError(
                f"{', '.join(missing)}: not set. Run `threadbot setup` at a terminal, or see .env.example."
            )
        if not (self.slack_app_token or self.http_port):
            raise SetupError(
                "HTTP_PORT is not set. HTTP mode needs it; for Socket Mode, set SLACK_APP_TOKEN."
            )

    def secrets(self) -> list[str]:
        """Values that must never reach Slack, the model, the sandbox or the logs."""
        whole = [value.get_secret_value() for _, value in self if isinstance(value, SecretStr)]
        urls = [*whole, self.openai_base_url, self.fallback_base_url or ""]
        return list(dict.fromkeys([*whole, *(password for url in urls for password in _passwords(url))]))


def load_settings(changes: Mapping[str, str] = {}) -> Settings:
    """`changes` win over the environment, which wins over `.env`."""
    saved = {name.upper(): value for name, value in envfile.read().items()}
    _check_spelling(saved)
    values = (
        saved | {name.upper(): value for name, value in os.environ.items() if value.strip()} | {**changes}
    )
    try:
        known: dict[str, Any] = {name: values.get(name.upper(), "") for name in Settings.model_fields}
        return Settings(**known)
    except ValidationError as error:
        fault = error.errors()[0]
        words = fault["msg"].removeprefix("Value error, ").replace("Input should be", "it must be")
        words = re.sub(r"a valid boolean.*", "true or false", words).partition(", unable to")[0]
        raise SetupError(f"{str(fault['loc'][0]).upper()}: {words}.") from None


def _tidy(value: object) -> object:
    """Docker's --env-file keeps quotes and carriage returns, and word processors curl quotes."""
    if not isinstance(value, str):
        return value
    quoted = re.fullmatch(f"[{QUOTES}]([^{QUOTES}]*)[{QUOTES}]", value.strip())
    return (quoted[1] if quoted else value).strip()


def _check_spelling(saved: Mapping[str, str]) -> None:
    """Other names are welcome, such as MCP servers' tokens, unless one looks like a setting left unset."""
    names = [name.upper() for name in Settings.model_fields]
    for name in sorted(saved.keys() - names):
        meant = OTHERS_NAMES.get(name) or "".join(get_close_matches(name, names, n=1, cutoff=0.8))
        if meant and not (saved.get(meant) or os.environ.get(meant)):
            raise SetupError(f"{name} in .env is not a setting. Did you mean {meant}? Rename or remove it.")


def _passwords(url: str) -> Iterator[str]:
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.password:
            yield from (parts.password, unquote(parts.password))
        yield from parse_qs(parts.query).get("password", ())
