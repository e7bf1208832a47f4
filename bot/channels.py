"""Instructions, model and tools for each channel, from one optional TOML file."""

import re
import tomllib
from collections.abc import Collection, Mapping
from fnmatch import filter as matching
from pathlib import Path

from pydantic import BaseModel, ConfigDict, ValidationError

from bot.config import ID_TAIL
from bot.errors import SetupError

CHANNEL_ID = re.compile(f"[CDG]{ID_TAIL}")


class Channel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    instructions: str = ""  # Added to INSTRUCTIONS.
    model: str = ""
    tools: list[str] = ["*"]  # Names or globs, out of those that the workers offer.

    def choose(self, tools: Collection[str]) -> set[str]:
        return {name for pattern in self.tools for name in matching(tools, pattern)}


class ChannelsFile(BaseModel):
    model_config = ConfigDict(extra="forbid")

    channels: dict[str, Channel] = {}


def load_channels(path: Path | None) -> dict[str, Channel]:
    if not path:
        return {}
    try:
        channels = ChannelsFile.model_validate(tomllib.loads(path.read_text("utf-8-sig"))).channels
    except OSError as error:
        raise SetupError(f"CHANNELS_FILE: cannot read {path} ({error.strerror}). Correct the path.") from None
    except UnicodeDecodeError:
        raise SetupError(f"CHANNELS_FILE: {path} is not UTF-8, as TOML must be. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise SetupError(f"CHANNELS_FILE: {path} is not valid TOML: {error}.") from None
    except ValidationError as error:
        fault = error.errors()[0]
        raise SetupError(
            f"CHANNELS_FILE: {'.'.join(map(str, fault['loc']))}: {fault['msg']}. "
            "Each [channels.ID] takes instructions, model and a list of tools."
        ) from None
    for id in channels:
        if not CHANNEL_ID.fullmatch(id):
            raise SetupError(
                f"CHANNELS_FILE: channels.{id}: use the channel's id, like C0123ABCD, not its name."
            )
    return channels


def check_tools(channels: Mapping[str, Channel], tools: Collection[str]) -> None:
    for id, channel in channels.items():
        for pattern in channel.tools:
            comes_late = "__" in pattern  # An MCP server's tools.
            if not (comes_late or pattern == "*" or matching(tools, pattern)):
                offered = ", ".join(sorted(tools))
                raise SetupError(
                    f"CHANNELS_FILE: channels.{id}.tools: no tool matches {pattern!r}. Choose from {offered}."
                )
