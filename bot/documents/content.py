"""What a file can turn out to be."""

from dataclasses import dataclass

MEGABYTE = 1024 * 1024
MAX_BYTES = 25 * MEGABYTE

DAMAGED = "it is damaged, or is not the kind of file that its name says"
ENCRYPTED = "it is protected by a password"
TOO_COMPLEX = "it is damaged, or takes too much memory to open"


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Picture:
    media_type: str
    data: bytes


class Unreadable(Exception):
    """The message is for people, and follows "I could not read report.pdf: "."""
