"""Text files, PDF and Word. Whatever was guessed or could not be read is said in the text."""

import re
from collections.abc import Iterator
from io import BytesIO, TextIOWrapper
from typing import TYPE_CHECKING

from bot.documents.content import DAMAGED, ENCRYPTED, Unreadable

if TYPE_CHECKING:
    from docx2python.depth_collector import Par

UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
# Offered other code pages, detection takes Western files with few accents for Cyrillic or Japanese.
WINDOWS = "cp1252"
NOT_UNICODE = "[Read as Windows-1252. If letters look wrong, the file must be saved as UTF-8.]\n"


def plain(data: bytes) -> str | None:
    """The text as it was written, so CSV and JSON are never reinterpreted. None if it is not text."""
    import chardet

    guess = chardet.detect(
        data, max_bytes=len(data), include_encodings=[*UNICODE, WINDOWS], compat_names=False
    )
    encoding = guess["encoding"] or "utf-8"  # Terminal colours make a log look binary.
    text = TextIOWrapper(BytesIO(data), encoding, errors="replace").read()
    if text.count("\0") + text.count("\ufffd") > len(text) / 10:
        return None
    return NOT_UNICODE + text if encoding == WINDOWS else text


def pdf(data: bytes) -> Iterator[str]:
    import pypdfium2  # type: ignore[import-untyped]

    try:
        document = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        raise Unreadable(
            ENCRYPTED if error.err_code == pypdfium2.raw.FPDF_ERR_PASSWORD else DAMAGED
        ) from None
    if document.get_formtype():
        yield "[This is a form. What was typed into its fields is not shown.]\n"
    has_text = False
    for number, page in enumerate(document, 1):
        # PDFium marks a hyphen at the end of a line with U+FFFE.
        text = page.get_textpage().get_text_range().replace("\r\n", "\n").replace("\ufffe", "-\n").strip()
        page.close()
        has_text |= bool(text)
        yield f"[Page {number}]\n{text}\n\n" if text else f"[Page {number} has no text: it may be a scan]\n\n"
    if not has_text:
        raise Unreadable("it has no text in it, so it is probably a scan; send its pages as pictures")


def word(data: bytes) -> Iterator[str]:
    from docx2python import docx2python

    with docx2python(BytesIO(data)) as document:
        # Headers, body, footers and notes all come as tables; ordinary text is a table of one cell.
        for table in document.document_pars:
            for row in table:
                cells = [[text for text in map(_paragraph, cell) if text.strip()] for cell in row]
                if len(cells) == 1:
                    yield from (f"{text}\n" for text in cells[0])
                else:
                    escaped = ("\n".join(cell).replace("|", "\\|").replace("\n", "<br>") for cell in cells)
                    yield f"| {' | '.join(escaped)} |\n"
            yield "\n"
        for passage, author, _, comment in document.comments:
            yield f'[Comment by {author} on "{passage}"] {comment}\n'


def _paragraph(paragraph: "Par") -> str:
    text = re.sub(r'<a href="([^"]*)">(.*?)</a>', r"[\2](\1)", "".join(paragraph.run_strings))
    heading = re.fullmatch(r"Heading([1-6])", paragraph.style)
    return f"{'#' * int(heading[1])} {text}" if heading and text else text
