"""Logs carry ids, never message text or secrets. An exception's words may hold either, and are left out."""

import json
import logging
import sys
import traceback
from collections.abc import Iterable, Mapping
from contextvars import ContextVar
from datetime import UTC, datetime
from pathlib import Path

MIN_SECRET_CHARS = 8  # Replacing a placeholder such as "ollama" would garble ordinary text.

log_context: ContextVar[Mapping[str, str]] = ContextVar("log_context")


class Redactor:
    def __init__(self, secrets: Iterable[str]) -> None:
        self._secrets = sorted({s for s in secrets if len(s) >= MIN_SECRET_CHARS}, key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[redacted]")
        return text


class Formatter(logging.Formatter):
    """JSON lines, or plain ones for a person at a terminal."""

    def __init__(self, redact: Redactor, *, plain: bool) -> None:
        super().__init__()
        self._redact, self._plain = redact, plain

    def format(self, record: logging.LogRecord) -> str:
        at, level = datetime.fromtimestamp(record.created, UTC), record.levelname.lower()
        # Libraries put whole payloads in their messages: only the place that complained is safe to name.
        ours = record.name.startswith("bot.")
        event = (
            record.getMessage() if ours else f"{record.name} complained in {record.module}:{record.lineno}"
        )
        details: dict[str, object] = {**log_context.get({})}
        if record.exc_info and record.exc_info[1]:
            details["errors"] = _trace(record.exc_info[1])
        if self._plain:
            extras = "".join(f" {name}={value}" for name, value in details.items())
            return self._redact(f"{at.astimezone():%H:%M:%S} {level:7} {event}{extras}")
        return self._redact(json.dumps({"at": at.isoformat(), "level": level, "event": event, **details}))


def _trace(error: BaseException) -> list[str]:
    if isinstance(error, BaseExceptionGroup):
        return [line for part in error.exceptions for line in _trace(part)]
    frames = reversed(traceback.extract_tb(error.__traceback__))
    return [f"{type(error).__name__} at " + " < ".join(f"{Path(f.filename).name}:{f.lineno}" for f in frames)]


def start_logging(level: str, redact: Redactor) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(Formatter(redact, plain=sys.stderr.isatty()))
    logging.basicConfig(level=logging.ERROR, handlers=[handler], force=True)
    logging.getLogger("bot").setLevel(level.upper())
    logging.getLogger("docket").setLevel(logging.CRITICAL)  # The engine reports failed tasks itself.
