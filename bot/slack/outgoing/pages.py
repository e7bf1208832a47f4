"""Cut an answer into messages that Slack accepts, each of which reads properly by itself.

A cut depends only on the text up to the point where the page overflowed. So as a draft grows, no page
but the last ever changes.
"""

import re
from bisect import bisect_right
from itertools import accumulate
from typing import NamedTuple

from bot.slack.outgoing.markup import LINE, parser

PAGE_BYTES = 10_000
CLOSING_FENCE_BYTES = 100
EMOJI_BYTES = 32  # Slack counts an emoji as its :shortcode:.
ESCAPE_BYTES = 6  # At most what `blocks` adds for each "@", "!" or "&".
# Slack makes a block of each of these, and another of the prose that follows. A message holds 50.
STANDALONE = {"heading_open", "hr", "table_open", "fence", "code_block"}
MAX_STANDALONE = 20
MAX_TABLE_ROWS = 100

EMOJI = re.compile("[©®\u203c\u2049\u20e3\u2122-\u21aa\u231a-\u23ff\u25aa-\u2b55\U0001f000-\U0001faff]")
MARKED_LINE = re.compile(r"[\r\n](?![^\W\d_]|[\r\n])")
CONTAINER_MARKS = re.compile(r"(?:[ \t>]|(?:[-+*]|\d{1,9}[.)])(?=[ \t]))*")
WORD_ENDS = " \t\u3000。、，！？"
BLOCK_MARKS = "`~#>-+*=_| \t"


class Span(NamedTuple):
    """A Markdown block, from line `start` up to line `end`."""

    kind: str
    level: int
    start: int
    end: int
    fence: str = ""
    closed: bool = False


class Cut(NamedTuple):
    page: str
    offset: int  # Where the next page takes up the text,
    reopening: str = ""  # after this: the list markers, opening fence or table header that it needs.


def split(markdown: str, limit_bytes: int = PAGE_BYTES) -> list[str]:
    room = limit_bytes - min(CLOSING_FENCE_BYTES, limit_bytes // 5)
    if len(markdown) <= room and _is_plain(markdown) and size(markdown) <= room:
        return [markdown] if markdown.strip() else []
    pages: list[str] = []
    position, reopening, reach = 0, "", room + 1
    while position < len(markdown):
        text = reopening + markdown[position : position + reach]
        window = Window(_fitting(text, room), len(reopening), limit_bytes - room, room // 2)
        cut = window.cut_if_crowded()
        if not cut and len(window.text) < len(text):
            cut = window.cut_at_best_boundary()
        elif not cut and position + reach >= len(markdown):
            cut = window.cut(len(text))
        if cut:
            pages += [cut.page] if cut.page.strip() else []
            position, reopening = position + cut.offset - len(reopening), cut.reopening
        # Looking little further than the last page did keeps a run of tiny pages cheap.
        reach = min(room + 1, 2 * (cut.offset if cut else reach))
    return pages


def layout(markdown: str) -> tuple[int, int]:
    """At most how many blocks Slack makes of this Markdown, and how many of them are tables."""
    kinds = [span.kind for span in _spans(markdown) if span.kind in STANDALONE]
    return 2 * len(kinds) + 1, kinds.count("table_open")


class Window:
    """The most text that could go on a page. The first `repeated` characters reopen the previous page."""

    def __init__(self, text: str, repeated: int, max_closing: int, max_reopening: int) -> None:
        self.text, self.repeated = text, repeated
        self.max_closing, self.max_reopening = max_closing, max_reopening
        self.lines: list[str] = LINE.findall(text)
        self.offsets = [0, *accumulate(map(len, self.lines))]
        self.whole_lines = len(self.lines) - (not text.endswith("\n"))
        self.spans = _spans(text)

    def cut_if_crowded(self) -> Cut | None:
        """Slack also limits blocks, tables and rows. Half-written lines may yet change, so do not count."""
        standalone = tables = rows = 0
        for index, span in enumerate(self.spans):
            standalone += span.kind in STANDALONE
            tables += span.kind == "table_open"
            rows += span.kind == "tr_open"
            if standalone > MAX_STANDALONE or tables > 1 or rows > MAX_TABLE_ROWS:
                deciding = {"heading_open": span.end - 1, "table_open": span.start + 1}
                if deciding.get(span.kind, span.start) >= self.whole_lines:
                    return None
                previous = self.spans[index - 1]
                start = previous.start if previous.kind == "heading_open" else span.start
                return self.cut(self.offsets[start]) if self.offsets[start] > self.repeated else None
        return None

    def cut_at_best_boundary(self) -> Cut:
        """The outermost block that starts in the second half, else a line, a word or a grapheme."""
        half = (self.repeated + len(self.text)) // 2
        starts = [
            (-span.level, self.offsets[span.start])
            for previous, span in zip(self.spans, self.spans[1:], strict=False)
            if self.offsets[span.start] > half and previous.kind not in ("heading_open", "table_open")
        ]
        if starts:
            return self.cut(max(starts)[1])
        last = len(self.lines) - 1
        # Never leave a fence without its code, or a header without its rows.
        line = last
        if (fence := self._around(last, "fence")) and fence.closed:
            line -= 1
        if fence and line <= fence.start + 1:
            line = fence.start
        if (table := self._around(last, "table_open")) and line <= table.start + 2:
            line = table.start
        keep_whole = fence or table or self._around(last, "code_block")
        if self.offsets[line] > (self.repeated if keep_whole else half):
            return self.cut(self.offsets[line])
        return self.cut(self._inside_line(half))

    def cut(self, offset: int) -> Cut:
        page = self.text[:offset]
        line = bisect_right(self.offsets, min(offset, len(self.text) - 1)) - 1
        mid_line = offset > self.offsets[line]
        begun = [span for span in self.spans if self.offsets[span.start] < offset and line < span.end]
        marks = ""
        for span in begun:
            if span.kind in ("list_item_open", "blockquote_open"):
                marks += _container_marks(self.lines[span.start])[len(marks) :]
        for span in begun:
            first = self.lines[span.start]
            indent = re.sub(r"[^>\t]", " ", _container_marks(first))
            if span.kind == "fence":
                still_open = not (span.closed and line == span.end - 1 and mid_line)
                if still_open and len(indent + span.fence) < self.max_closing:
                    page += ("" if page.endswith("\n") else "\n") + indent + span.fence
                opening = marks + first[len(marks) :]
                if size(opening) > self.max_reopening // 2:
                    opening = marks + indent[len(marks) :] + span.fence + "\n"
                return self._reopened(page, offset, opening + (indent if mid_line else ""))
            if span.kind == "table_open" and line > span.start + 1:
                header = marks + first[len(marks) :] + self.lines[span.start + 1]
                return self._reopened(page, offset, header + (indent if mid_line else ""))
            if span.kind == "code_block" and mid_line:
                return self._reopened(page, offset, marks + "    ")
        if mid_line:
            return self._reopened(page, offset, marks)
        # The markers take the place of the indentation, which would otherwise turn the line into code.
        indented = not self.lines[line][: len(marks)].strip(" >")
        if indented and size(marks) <= self.max_reopening:
            return Cut(page, offset + len(marks), marks)
        return Cut(page, offset)

    def _reopened(self, page: str, offset: int, reopening: str) -> Cut:
        return Cut(page, offset, reopening if size(reopening) <= self.max_reopening else "")

    def _around(self, line: int, kind: str) -> Span | None:
        return next(
            (span for span in self.spans if span.kind == kind and span.start <= line < span.end), None
        )

    def _inside_line(self, earliest: int) -> int:
        import regex

        text, start = self.text, self.offsets[-2]
        best = (False, False, False, 0)
        in_code = False
        for match in regex.finditer(r"`+|\X", text, pos=start):
            if (offset := match.start()) > earliest:
                starts_no_block = text[offset] not in BLOCK_MARKS
                best = max(best, (starts_no_block, not in_code, text[offset - 1] in WORD_ENDS, offset))
            in_code ^= text[offset] == "`"
        return best[-1] or len(text)


def _spans(text: str) -> list[Span]:
    spans = []
    for token in parser(inline=False).parse(text if text.endswith("\n") else text + "\n"):
        if token.map and token.type not in ("inline", "thead_open", "tbody_open"):
            start, end = token.map
            closed = token.content.count("\n") == end - start - 2
            spans.append(Span(token.type, token.level, start, end, token.markup, closed))
    return spans


def _container_marks(line: str) -> str:
    match = CONTAINER_MARKS.match(line)
    return match[0] if match else ""


def _is_plain(text: str) -> bool:
    return not ("```" in text or "~~~" in text or "|" in text) and (
        text.count("\n") + text.count("\r") < MAX_STANDALONE
        or len(MARKED_LINE.findall(text)) < MAX_STANDALONE
    )


def size(text: str) -> int:
    """At most what Slack counts for this Markdown, in bytes."""
    escapes = ESCAPE_BYTES * (text.count("@") + text.count("!") + text.count("&"))
    if text.isascii():
        return len(text) + escapes
    return len(text.encode(errors="surrogatepass")) + escapes + EMOJI_BYTES * len(EMOJI.findall(text))


def _fitting(text: str, room: int) -> str:
    if size(text) <= room:
        return text
    text = text[: bisect_right(range(1, len(text)), room, key=lambda length: size(text[:length]))]
    # A line cut off within its indentation would seem to end the quote that it continues.
    kept = text.rstrip(" \t>")
    return kept if kept.endswith("\n") and len(text) - len(kept) < room // 4 else text
