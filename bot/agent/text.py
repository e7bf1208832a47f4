"""Make text fit to store and to show."""

import re

# Python counts these as printable, but they draw nothing.
BLANK_GLYPH = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)


def clean(text: str) -> str:
    """JSON escapes can spell half of a surrogate pair, which UTF-8 cannot hold."""
    return text.encode(errors="replace").decode()


def clip(text: str, limit: int) -> str:
    """Keep the start and the end, and say how much is missing."""
    if len(text) > limit:
        tail = limit // 4
        text = f"{text[: limit - tail]}\n[… {len(text) - limit:,} characters left out …]\n{text[-tail:]}"
    return clean(text)


def visible(text: str) -> str:
    """Spell out each character that would hide from someone who has to judge the text."""
    return "".join(
        c if c in "\n\t" or (c.isprintable() and not BLANK_GLYPH.match(c)) else f"⟨U+{ord(c):04X}⟩"
        for c in text
    )
