"""The reading process: a file on standard input; its kind, a newline and its content on standard output."""

import os
import re
import resource
import sys
from collections.abc import Iterable
from contextlib import suppress
from io import BytesIO
from zipfile import ZipFile

from bot.documents import pictures, prose, sheets
from bot.documents.content import DAMAGED, ENCRYPTED, MEGABYTE, TOO_COMPLEX, Picture, Unreadable
from bot.documents.process import TIMEOUT_S

MAX_MEMORY_BYTES = 1024 * MEGABYTE
MAX_UNPACKED_BYTES = 300 * MEGABYTE
MAX_TEXT_BYTES = 50 * MEGABYTE

ZIP = b"PK\x03\x04"
OLD_OFFICE = b"\xd0\xcf\x11\xe0"
PDF = re.compile(rb"(?:\xef\xbb\xbf)?\s*%PDF-")
PICTURE = re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|II\*\0|MM\0\*", re.DOTALL)
NEVER_TEXT = {".pdf", ".docx", ".xlsx"}  # Not .xls: many programs export text under that name.
UNSUPPORTED = "I can read only text, code, CSV, JSON, PDF, Word and Excel files, and pictures"


def main(media_type: str, suffix: str) -> None:
    _limit_resources()
    try:
        content = _convert(sys.stdin.buffer.read(), media_type, suffix)
        kind, body = (content.media_type, content.data) if isinstance(content, Picture) else _text(content)
    except Exception as error:  # Each parser has its own ways to fail.
        cause = {Unreadable: str(error), MemoryError: TOO_COMPLEX}.get(type(error), DAMAGED)
        kind, body = "error", cause.encode()
    sys.stdout.buffer.writelines([kind.encode(), b"\n", body])


def _limit_resources() -> None:
    os.nice(10)  # Answers come first.
    limits = {
        resource.RLIMIT_AS: MAX_MEMORY_BYTES,
        resource.RLIMIT_CPU: 2 * TIMEOUT_S,  # In case the bot dies before it can end this process.
        resource.RLIMIT_CORE: 0,
    }
    for limit, value in limits.items():
        with suppress(ValueError):  # Already lower, or macOS, which does not limit memory.
            resource.setrlimit(limit, (value, value))


def _convert(data: bytes, media_type: str, suffix: str) -> Picture | Iterable[str]:
    if PDF.match(data):
        return prose.pdf(data)
    if data.startswith(ZIP):
        return _zipped(data)
    if data.startswith(OLD_OFFICE):
        return _old_office(data)
    if PICTURE.match(data) or (media_type.startswith("image/") and "svg" not in media_type):
        return pictures.picture(data, suffix)
    if suffix in NEVER_TEXT:
        raise Unreadable(DAMAGED)
    if (text := prose.plain(data)) is None:
        raise Unreadable(UNSUPPORTED)
    return [text]


def _zipped(data: bytes) -> Iterable[str]:
    with ZipFile(BytesIO(data)) as archive:
        sizes = {member.filename: member.file_size for member in archive.infolist()}
    is_word = any(name.startswith("word/document") for name in sizes)
    if not is_word and not any(name.startswith("xl/workbook.") for name in sizes):
        raise Unreadable(UNSUPPORTED)
    if sum(sizes.values()) > MAX_UNPACKED_BYTES:
        raise Unreadable(f"it unpacks to more than {MAX_UNPACKED_BYTES // MEGABYTE} MB")
    if is_word:
        return prose.word(data)
    xml_bytes = sum(size for name, size in sizes.items() if name.endswith(".xml"))
    return sheets.workbook(
        data, formatted="xl/workbook.xml" in sizes and xml_bytes <= sheets.MAX_FORMATTED_BYTES
    )


def _old_office(data: bytes) -> Iterable[str]:
    def has_stream(name: str) -> bool:
        return f"{name}\0".encode("utf-16-le") in data

    if has_stream("EncryptedPackage"):
        raise Unreadable(ENCRYPTED)
    if has_stream("WordDocument"):
        raise Unreadable("it is in Word's old .doc format; save it as .docx or PDF")
    if has_stream("PowerPoint Document") or not (has_stream("Workbook") or has_stream("Book")):
        raise Unreadable(UNSUPPORTED)
    return sheets.workbook(data, formatted=False)


def _text(parts: Iterable[str]) -> tuple[str, bytes]:
    output = BytesIO()
    for part in parts:
        output.write(part.encode(errors="replace"))
        if output.tell() > MAX_TEXT_BYTES:
            raise Unreadable(f"it holds more than {MAX_TEXT_BYTES // MEGABYTE} MB of text")
    body = output.getvalue()
    if not body or body.isspace():
        raise Unreadable("it has no text in it")
    return "text", body


if __name__ == "__main__":
    main(*sys.argv[1:])
