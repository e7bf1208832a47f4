"""Figures as Markdown tables, and the readers' waits as one SVG chart."""

from html import escape

WIDTH, LABEL_WIDTH, VALUE_WIDTH, LINE = 720, 200, 90, 20
OURS, THEIRS = "#1264a3", "#9a9a9a"


def table(rows):
    rule = ["---" if isinstance(value, str) else "---:" for value in rows[0].values()]
    cells = [[value if isinstance(value, str) else f"{value:,.0f}" for value in row.values()] for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in (rows[0], rule, *cells))


def chart(panels):
    """`panels` holds the rows of each load, by its title. Bars start at zero."""
    shapes = [_text(12, 24, "How long a fast reader waits for text. Each load has its own scale.", bold=True)]
    y = 24
    for title, rows in panels.items():
        y += LINE * 3 // 2
        shapes.append(_text(12, y, title, bold=True))
        longest = max(row["Wait, ms"] for row in rows)
        for row in rows:
            y += LINE
            width = max(1, round((WIDTH - LABEL_WIDTH - VALUE_WIDTH) * row["Wait, ms"] / longest))
            colour = OURS if row["Bot"].startswith("Threadbot") else THEIRS
            shapes += [
                _text(12, y, row["Bot"]),
                f'<rect x="{LABEL_WIDTH}" y="{y - 12}" width="{width}" height="14" fill="{colour}"/>',
                _text(LABEL_WIDTH + width + 6, y, f"{row['Wait, ms']:,.0f} ms"),
            ]
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y + LINE}" '
            'font-family="sans-serif" font-size="13">',
            '<rect width="100%" height="100%" fill="white"/>',
            *shapes,
            "</svg>\n",
        ]
    )


def _text(x, y, words, *, bold=False):
    return f'<text x="{x}" y="{y}" font-weight="{"bold" if bold else "normal"}">{escape(words)}</text>'
