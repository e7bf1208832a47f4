"""The `.env` file, however it was saved. An error gives a line's number, since its text may be a secret."""

import io
import json
import re
from collections.abc import Mapping
from pathlib import Path

from dotenv import dotenv_values
from dotenv.parser import Binding, parse_stream

from bot.errors import SetupError

PATH = Path(".env")
CHANNEL_AS_COMMENT = re.compile(r"=.*\s#\w")


def read() -> dict[str, str]:
    text = _text()
    for line in _lines(text):
        name = (line.key or "").upper()
        if line.error or (name and (line.value is None or not re.fullmatch(r"[A-Z0-9_.-]+", name))):
            raise SetupError(
                f"{_place(line)} cannot be read. Write it as NAME=value, with any quotes closed."
            )
        # To the parser, "C0123ABCD, #general" is one id and a comment, and a deny list would fall short.
        if name.endswith("ED_CHANNELS") and CHANNEL_AS_COMMENT.search(line.original.string):
            raise SetupError(
                f"{name}: {_place(line)} has a #name. Give the channel's id instead, like C0123ABCD; "
                "if that is a comment, put a space after the #."
            )
    return {name: value or "" for name, value in dotenv_values(stream=io.StringIO(text)).items()}


def save(values: Mapping[str, str]) -> None:
    """Set these, keep the other lines, and let only the owner read the file."""
    kept = "".join(line.original.string for line in _lines(_text()) if (line.key or "").upper() not in values)
    added = [f"{name}={_quoted(value)}" for name, value in values.items() if value]
    try:
        PATH.touch(0o600)
        PATH.chmod(0o600)
        PATH.write_text("\n".join([kept.rstrip(), *added, ""]).lstrip(), "utf-8")
    except OSError as error:
        raise SetupError(f"{PATH} cannot be written ({error.strerror}). Use a folder of your own.") from None


def _text() -> str:
    try:
        data = PATH.read_bytes()
        return data.decode(json.detect_encoding(data)).replace("\r\n", "\n")  # Any form of Unicode.
    except (FileNotFoundError, IsADirectoryError):  # Some people give a virtual environment this name.
        return ""
    except OSError as error:
        raise SetupError(f"{PATH} cannot be read ({error.strerror}). Check its owner and mode.") from None
    except UnicodeDecodeError:
        raise SetupError(f"{PATH} is not Unicode text. Save it as UTF-8.") from None


def _lines(text: str) -> list[Binding]:
    return list(parse_stream(io.StringIO(text)))


def _place(line: Binding) -> str:
    text = line.original.string
    blank_lines = text.removesuffix(text.lstrip()).count("\n")
    return f"{PATH}, line {line.original.line + blank_lines}"


def _quoted(value: str) -> str:
    return value if re.fullmatch(r"[\w.:/@+=-]+", value) else "'" + re.sub(r"['\\]", r"\\\g<0>", value) + "'"
