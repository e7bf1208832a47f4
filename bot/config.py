"""Settings, read once from the environment and `.env`. A wrong one is named in a line, with its fix."""

from pathlib import Path
from typing import Annotated, Any, Literal

from platformdirs import user_data_path
from pydantic import BeforeValidator, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

Names = Annotated[
    tuple[str, ...],
    NoDecode,
    BeforeValidator(lambda value: value.replace(",", " ").split() if isinstance(value, str) else value),
]
ModelApi = Literal["responses", "chat"]


class SetupError(Exception):
    """Something that the operator must put right. The message is one line: the cause, then the fix."""


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_ignore_empty=True, extra="ignore", frozen=True)

    slack_bot_token: SecretStr | None = None
    slack_app_token: SecretStr | None = None
    slack_signing_secret: SecretStr | None = None
    slack_api_url: str = "https://slack.com/api/"
    slack_streaming: Literal["edit", "native"] = "edit"
    slack_rate_factor: float = Field(1, gt=0)

    openai_api_key: SecretStr | None = None
    openai_base_url: str = "https://api.openai.com/v1"
    model: str = "gpt-6.2-sol"
    model_api: ModelApi | None = None
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None = None
    model_extra_body: dict[str, Any] = {}
    model_stall_s: float = Field(120, gt=0)
    web_search: bool = False
    fallback_models: Names = ()
    fallback_base_url: str | None = None
    fallback_api_key: SecretStr | None = None
    fallback_model_api: ModelApi | None = None

    instructions: str = ""
    max_steps: int = Field(25, ge=1)
    compact_at_tokens: int = Field(100_000, ge=500)
    channels_file: Path | None = None

    tools: Names = ()
    tool_modules: Names = ()
    mcp_config: Path | None = None
    require_approval: Names = ()
    skip_approval: Names = ()
    approvers: Names = ()
    sandbox_network: bool = False
    fetch_private_hosts: Names = ()

    allow_guests: bool = False
    allow_external: bool = False
    allowed_users: Names = ()
    denied_users: Names = ()
    allowed_channels: Names = ()
    denied_channels: Names = ()

    daily_tokens_per_person: int = Field(10_000_000, ge=1)
    daily_tokens_per_channel: int = Field(30_000_000, ge=1)
    daily_tokens: int = Field(200_000_000, ge=1)
    messages_per_minute: int = Field(30, ge=1)

    redis_url: SecretStr | None = None
    data_dir: Path = Field(default_factory=lambda: user_data_path("threadbot"))
    retention_days: int = Field(30, ge=2)

    http_port: int | None = Field(None, ge=1, le=65535)
    http_host: str = "127.0.0.1"
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    def require_slack(self) -> None:
        if not self.slack_bot_token:
            raise SetupError("SLACK_BOT_TOKEN is not set. Run `threadbot setup`, or see .env.example.")
        if not (self.slack_app_token or self.slack_signing_secret):
            raise SetupError("SLACK_APP_TOKEN is not set. Run `threadbot setup`, or see .env.example.")
        if not (self.slack_app_token or self.http_port):
            raise SetupError(
                "HTTP_PORT is not set. HTTP mode needs it; for Socket Mode, set SLACK_APP_TOKEN."
            )

    def secrets(self) -> list[str]:
        """Values that must never reach Slack, the model, the sandbox or the logs."""
        return [value.get_secret_value() for _, value in self if isinstance(value, SecretStr)]


def load_settings() -> Settings:
    try:
        return Settings(_env_file=".env")
    except ValidationError as error:
        fault = error.errors()[0]
        raise SetupError(f"{str(fault['loc'][0]).upper()}: {fault['msg']}.") from None
