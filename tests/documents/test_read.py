import asyncio
import random
import struct
from datetime import date, datetime, time, timedelta
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

import docx
import openpyxl
import psutil
import pytest
import xlwt
from PIL import Image

from bot.documents import MAX_BYTES, Picture, Text, Unreadable, read

CSV = "name;city;price\nRené;Zürich;12,50 €\nZoë;Málaga;£3\n"


def saved(document, *args, **options):
    document.save(file := BytesIO(), *args, **options)
    return file.getvalue()


def zipped(name, megabytes=0):
    with (
        ZipFile(file := BytesIO(), "w", ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open(name, "w") as member,
    ):
        for _ in range(megabytes):
            member.write(bytes(2**20))
    return file.getvalue()


def pdf(*pages, trailer=""):
    kids = " ".join(f"{3 + 2 * index} 0 R" for index in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]>>"]
    for text in pages:
        font = "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
        stream = f"BT /F 12 Tf 50 700 Td ({text}) Tj ET"
        objects.append(
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]{font}/Contents {len(objects) + 2} 0 R>>"
        )
        objects.append(f"<</Length {len(stream)}>>stream\n{stream}\nendstream")
    body = "".join(f"{number} 0 obj\n{text}\nendobj\n" for number, text in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer<</Root 1 0 R{trailer}>>\n%%EOF".encode()


def old_office(stream):
    return b"\xd0\xcf\x11\xe0" + bytes(508) + f"{stream}\0".encode("utf-16-le")


def sparse_workbook(corner):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active[corner] = 1
    return saved(book)


def huge_bitmap():
    small = saved(Image.new("RGB", (1, 1)), "BMP")
    return small[:18] + struct.pack("<ii", 20_000, 20_000) + small[26:]


async def shown(image, kind, **options):
    picture = await read("picture", "application/octet-stream", saved(image, kind, **options))
    assert isinstance(picture, Picture)
    result = Image.open(BytesIO(picture.data))
    assert result.get_format_mimetype() == picture.media_type
    assert len(picture.data) < 3 * 2**20
    return result


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
async def test_text_is_read_as_written(encoding):
    assert await read("a.csv", "text/csv", CSV.replace("\n", "\r\n").encode(encoding)) == Text(CSV)


@pytest.mark.parametrize(
    "text", [CSV, "a,b\n" * 90_000 + "1,£5", "t,25°C,½,µ"], ids=["names", "late", "signs"]
)
async def test_windows_text_is_read_with_a_note(text):
    note, _, rest = (await read("a.csv", "", text.encode("cp1252"))).text.partition("\n")
    assert "Windows-1252" in note
    assert rest == text


async def test_a_coloured_log_is_text_whatever_its_name():
    log = "\x1b[31mé\x1b[0m\n" * 5
    assert await read("-x.\0\ud800", "\0", log.encode()) == Text(log)


async def test_a_pdf_has_page_numbers_and_admits_to_pages_without_text():
    text = "[Page 1]\nTotal: 42\n\n[Page 2 has no text: it may be a scan]\n\n"
    assert await read("a.pdf", "", pdf("Total: 42", "")) == Text(text)


async def test_word_keeps_headings_tables_and_comments_in_order():
    document = docx.Document()
    document.add_heading("Plan", 2)
    table = document.add_table(2, 3)
    table.cell(0, 0).merge(table.cell(1, 0)).text = "Q1"
    table.cell(0, 2).text = "a|b"
    table.cell(1, 1).text = "7"
    document.add_comment(document.add_paragraph("Done").runs, "Really?", "Ana")
    text = (await read("a.docx", "", saved(document))).text
    assert [line for line in text.splitlines() if line] == [
        "## Plan",
        "| Q1 |  | a\\|b |",
        "| Q1 | 7 |  |",
        "Done",
        '[Comment by Ana on "Done"] Really?',
    ]


async def test_excel_shows_every_sheet_as_people_see_it():
    book = openpyxl.Workbook()
    sheet = book.active
    sheet.append(["Sales, 2026"])
    sheet.append([])
    sheet.append([date(2026, 2, 1), datetime(2026, 2, 1, 9, 30), time(9, 30), timedelta(hours=26), True])  # noqa: DTZ001
    sheet.append([0.07, 501, 12.5, 0.1 + 0.2, "#DIV/0!"])
    for cell, code in zip(sheet[4], ["0%", "00000", "#,##0.00\\ [$€-407]"], strict=False):
        cell.number_format = code
    sheet.append([None, "=SUM(A4:C4)"])
    hidden = book.create_sheet("Old")
    hidden.sheet_state = "hidden"
    hidden["B2"] = 1234567890123456
    assert (await read("a.xlsx", "", saved(book))).text.splitlines() == [
        "[Sheet: Sheet]",
        '"Sales, 2026",,,,',
        "2026-02-01,2026-02-01 09:30:00,09:30:00,26:00:00,TRUE",
        "7%,00501,€12.5,0.3,#DIV/0!",
        ",=SUM(A4:C4)",
        "[Sheet: Old (hidden)]",
        ",1234567890123456",
    ]


async def test_old_excel_says_that_its_numbers_are_bare():
    book = xlwt.Workbook()
    sheet = book.add_sheet("Días")
    sheet.write(0, 0, date(2026, 2, 1), xlwt.easyxf(num_format_str="DD/MM/YY"))
    sheet.write(0, 1, 3)
    note, *lines = (await read("a.xls", "", saved(book))).text.splitlines()
    assert "without their formats" in note
    assert lines == ["[Sheet: Días]", "2026-02-01,3"]


async def test_a_photo_is_turned_upright_scaled_and_stripped_of_metadata():
    exif = Image.Exif()
    exif[0x0112] = 6
    image = await shown(Image.new("CMYK", (3000, 1500)), "JPEG", exif=exif)
    assert (image.format, image.mode, image.size, dict(image.getexif())) == ("JPEG", "RGB", (1000, 2000), {})


async def test_a_tiny_transparent_picture_is_put_on_white():
    image = await shown(Image.new("RGBA", (1, 1)), "WEBP")
    assert (image.format, image.size, image.getpixel((0, 0))) == ("PNG", (32, 32), (255, 255, 255))


async def test_sixteen_bit_grey_stays_grey():
    assert (await shown(Image.new("I;16", (40, 40), 0x8000), "PNG")).getpixel((0, 0)) == (128, 128, 128)


async def test_a_picture_too_heavy_for_png_becomes_jpeg():
    noise = Image.frombytes("RGB", (1000, 1000), random.Random(0).randbytes(3_000_000))
    assert (await shown(noise, "TIFF")).format == "JPEG"


LOCK = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O({'o' * 32})/U({'u' * 32})>>/ID[(a)(a)]"
BAD_FILES = [
    ("empty.txt", lambda: b"", "it is empty"),
    ("blank.txt", lambda: b" \r\n", "no text"),
    ("big.txt", lambda: bytes(MAX_BYTES + 1), "larger than 25 MB"),
    ("noise.bin", lambda: random.Random(0).randbytes(5000), "I can read only"),
    ("files.zip", lambda: zipped("a.txt"), "I can read only"),
    ("bomb.docx", lambda: zipped("word/document.xml", 301), "unpacks to more than"),
    ("hollow.docx", lambda: zipped("word/document.xml"), "it is damaged, or is not"),
    ("cut.xlsx", lambda: saved(openpyxl.Workbook())[:900], "it is damaged, or is not"),
    ("vast.xlsx", lambda: sparse_workbook("XFD1048576"), "too many cells"),
    ("sparse.xlsx", lambda: sparse_workbook("CA1048576"), "too much memory"),
    ("locked.xlsx", lambda: old_office("EncryptedPackage"), "password"),
    ("old.doc", lambda: old_office("WordDocument"), "save it as .docx"),
    ("locked.pdf", lambda: pdf("secret", trailer=LOCK), "password"),
    ("scan.pdf", lambda: pdf(""), "probably a scan"),
    ("cut.pdf", lambda: pdf("text")[:30], "it is damaged, or is not"),
    ("sign-in.pdf", lambda: b"<!DOCTYPE html>", "not the kind of file"),
    ("sign-in.png", lambda: b"<!DOCTYPE html>", "not a PNG"),
    ("cut.png", lambda: saved(Image.linear_gradient("L"), "PNG")[:200], "it is damaged, or is not"),
    ("huge.png", huge_bitmap, "million pixels"),
]


@pytest.mark.parametrize(("name", "make", "cause"), BAD_FILES, ids=[name for name, *_ in BAD_FILES])
async def test_an_unreadable_file_names_its_cause(name, make, cause):
    with pytest.raises(Unreadable, match=cause):
        await read(name, "image/png" if name.endswith(".png") else "", make())


def readers():
    return [child for child in psutil.Process().children() if "bot.documents.convert" in child.cmdline()]


async def test_a_slow_read_is_ended():
    with pytest.raises(Unreadable, match="took more than"):
        await read("a.txt", "", b"text", timeout_s=0.005)
    assert readers() == []


async def test_readers_are_few_get_no_secrets_and_end_when_cancelled(monkeypatch):
    monkeypatch.setenv("SLACK_BOT_TOKEN", "xoxb-secret")
    tasks = [asyncio.create_task(read("a.txt", "", bytes(2**20))) for _ in range(4)]
    while len(running := readers()) < 2:  # noqa: ASYNC110
        await asyncio.sleep(0)
    assert [list(child.environ()) for child in running] == [["PYTHONPATH"]] * 2
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
    assert readers() == []
