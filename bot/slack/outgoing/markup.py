"""Model text never pings anyone, and its code is never altered.

Slack cannot be told to ignore mentions. In prose, a zero-width space breaks them. Code that holds one is
sent as rich text, which Slack does not parse, so safety never rests on agreeing about what is code.
"""

import html
import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from bot.agent.text import visible

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

Block = dict[str, Any]

NOTIFICATION_BYTES = 300
MAX_LITERAL_PARTS = 3  # Each adds up to two of a message's 50 blocks.
LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


def _entity(character: str) -> str:
    codes = sorted({ord(character), ord(character.upper())})
    forms = [form for code in codes for form in (f"#0*{code}", f"#x0*{code:x}")]
    forms += {"<": ["lt"], "@": ["commat"], "!": ["excl"]}.get(character, [])
    return f"&(?:amp;)*(?:{'|'.join(forms)});"


def _spelled(*words: str) -> str:
    """A pattern for any of the words, however their characters are encoded."""
    return f"(?:{'|'.join(''.join(f'(?:{c}|{_entity(c)})' for c in word) for word in words)})"


_EVERYONE = ("here", "channel", "everyone")
_GROUP = _spelled("!") + _spelled(*_EVERYONE, "subteam", "group")
# Matches only a mention's first character. `<!DOCTYPE` and `a <@ b` are left alone.
_MENTION = (
    rf"{_spelled('<')}(?=\\?(?:{_spelled('@')}[a-z0-9&]|{_GROUP}))"
    rf"|(?<![a-z0-9])(?P<bare>{_spelled('@')})(?={_spelled(*_EVERYONE)}(?![a-z0-9]))"
)
_FLAGS = re.ASCII | re.IGNORECASE
MENTION = re.compile(_MENTION, _FLAGS)
# Slack decodes these entities even inside code.
UNSAFE_IN_CODE = re.compile("|".join([_MENTION, *map(_entity, "<@!")]), _FLAGS)
MENTION_START = re.compile("[<@&]")
MENTION_CHARACTERS = "<@&!#;\\0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
URL_SO_FAR = re.compile(r"https?://[^\s<>()]*/\Z")
MAX_URL_LENGTH = 300
STYLES = {"strong": "bold", "em": "italic", "s": "strike"}


@cache
def parser(*, inline: bool) -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # Without the reference rule, every line of text belongs to some token.
    return MarkdownIt("js-default").disable(["reference"] if inline else ["reference", "inline"])


def blocks(page: str) -> list[Block]:
    """The blocks that show one page: a single Markdown block, unless its code holds a mention."""
    tokens, parts = _literal_parts(page)
    if not parts:
        return _markdown(page)
    if len(parts) > MAX_LITERAL_PARTS:
        parts = [slice(parts[0].start, parts[-1].stop)]
    lines = LINE.findall(page)
    result: list[Block] = []
    shown = 0
    for part in parts:
        spans = [token.map for token in tokens[part] if token.map]
        result += _markdown("".join(lines[shown : spans[0][0]]))
        result.append({"type": "rich_text", "elements": list(_rich_text(tokens[part]))})
        shown = max(end for _, end in spans)
    return result + _markdown("".join(lines[shown:]))


def escape(text: str) -> str:
    """Inert text for a message's top-level `text`."""
    return html.escape(_defuse(text), quote=False)


def notification(page: str) -> str:
    """The opening words, for the `text` that accompanies blocks."""
    opening = re.sub(r"(?m)^#+ |^ *(?:```|~~~).*|\*\*|`", "", page.lstrip()[: 2 * NOTIFICATION_BYTES])
    words = " ".join(opening.split())
    words = words if len(words) <= NOTIFICATION_BYTES else words[: NOTIFICATION_BYTES - 3] + "…"
    text = escape(words)
    while (excess := len(text.encode(errors="replace")) - NOTIFICATION_BYTES) > 0:
        words = words[: -max(1, excess // 8)]
        text = escape(words + "…")
    return text or "…"


def literal(text: str) -> list[Block]:
    """Show text exactly, with nothing hidden, to someone who has to approve it. Each block fits a message."""
    text = visible(text)
    size = 9000 if text.isascii() else 2500
    pieces = (text[start : start + size] for start in range(0, len(text) or 1, size))
    return [{"type": "rich_text", "elements": [_preformatted(piece)]} for piece in pieces]


def streamable(text: str, *, final: bool) -> str | None:
    """The inert form of the text so far, which later results extend. None if only `blocks` can show it."""
    if not final and (undecided := MENTION_START.search(text, len(text.rstrip(MENTION_CHARACTERS)))):
        text = text[: undecided.start()]
    _, parts = _literal_parts(text)
    return None if parts else _defuse(text)


def _defuse(text: str) -> str:
    def broken(match: re.Match[str]) -> str:
        start = match.start()
        in_url = match["bare"] and URL_SO_FAR.search(text, max(0, start - MAX_URL_LENGTH), start)
        return "%40" if in_url else match[0] + "\u200b"

    return MENTION.sub(broken, text) if MENTION_START.search(text) else text


def _markdown(text: str) -> list[Block]:
    return [{"type": "markdown", "text": _defuse(text)}] if text.strip() else []


def _literal_parts(text: str) -> tuple[list["Token"], list[slice]]:
    """The text's tokens, and those of each top-level block whose code Slack must not parse."""
    if not (MENTION_START.search(text) and UNSAFE_IN_CODE.search(text)):
        return [], []
    tokens = parser(inline=True).parse(text)
    starts = [index for index, token in enumerate(tokens) if token.level == 0 and token.map]
    parts = (slice(start, stop) for start, stop in pairwise([*starts, len(tokens)]))
    return tokens, [part for part in parts if any(map(_has_unsafe_code, tokens[part]))]


def _has_unsafe_code(token: "Token") -> bool:
    children = token.children or []
    # An unmatched backtick may open code that is still being written.
    is_code = token.tag == "code" or any(child.type == "text" and "`" in child.content for child in children)
    return bool(is_code and UNSAFE_IN_CODE.search(token.content)) or any(map(_has_unsafe_code, children))


def _rich_text(tokens: Sequence["Token"]) -> Iterator[Block]:
    """One element for each paragraph, table row and piece of code."""
    line: list[Block] = []
    depth = quotes = 0
    for previous, token in pairwise([tokens[0], *tokens]):
        match token.type:
            case "blockquote_open" | "blockquote_close":
                quotes += token.nesting
            case "list_item_open":
                line.append(_text("  " * depth + (f"{token.info}. " if token.info else "• ")))
                depth += 1
            case "list_item_close":
                depth -= 1
            case "th_open" | "td_open" if previous.type != "tr_open":
                line.append(_text(" | "))
            case "inline":
                line += _spans(token.children or [], bold=previous.type in ("heading_open", "th_open"))
        if line and (token.tag == "code" or token.type in ("paragraph_close", "heading_close", "tr_close")):
            yield {"type": "rich_text_quote" if quotes else "rich_text_section", "elements": line}
            line = []
        if token.tag == "code":
            yield _preformatted(token.content.removesuffix("\n"))


def _spans(tokens: Sequence["Token"], *, bold: bool) -> Iterator[Block]:
    styles = {"bold": int(bold), "italic": 0, "strike": 0}
    link: Block = {}
    for token in tokens:
        if token.tag in STYLES:
            styles[STYLES[token.tag]] += token.nesting
        elif token.tag == "a":
            link = {"type": "link", "url": url} if (url := token.attrGet("href")) else {}
        elif token.tag == "img":
            yield from _spans(token.children or [], bold=bold)
            yield _text(_defuse(f" ({token.attrGet('src')})"))
        elif text := "\n" if token.tag == "br" else token.content:
            style = {name: True for name, on in {**styles, "code": token.tag == "code"}.items() if on}
            yield (
                _text(text if "code" in style else _defuse(text)) | link | ({"style": style} if style else {})
            )


def _text(text: str) -> Block:
    return {"type": "text", "text": text}


def _preformatted(text: str) -> Block:
    return {"type": "rich_text_preformatted", "elements": [_text(text or " ")]}  # Slack refuses empty text.
