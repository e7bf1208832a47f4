import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from bot.slack.outgoing.markup import blocks
from bot.slack.outgoing.pages import PAGE_BYTES, split

parse = MarkdownIt("js-default").parse
quick = settings(derandomize=True, max_examples=80, deadline=None)

words = st.lists(
    st.sampled_from(["word", "語語語語", "é", "`a b`", "<!here>", "**x**"]), min_size=1, max_size=40
)
code_lines = st.lists(st.sampled_from(["x = 1", "    y()", "", "# no", "- no", "``", "<@U1>"]), max_size=40)


@st.composite
def markdown_block(draw):
    fence = draw(st.sampled_from(["```", "~~~", "`````"]))
    lines = draw(
        st.one_of(
            words.map(lambda some: [" ".join(["Say", *some])]),
            code_lines.map(lambda code: [fence + "py", *code, fence]),
            st.integers(1, 30).map(lambda rows: ["| h | i |", "|---|---|", *["| 1 | 2 |"] * rows]),
            st.just(["## Title"]),
        )
    )
    for marker in draw(st.lists(st.sampled_from(["- ", "10. ", "> "]), max_size=2)):
        indent = marker if marker == "> " else " " * len(marker)
        lines = [marker + lines[0], *(indent + line for line in lines[1:])]
    return "\n".join(lines)


documents = st.lists(markdown_block(), min_size=1, max_size=6).map("\n\n".join)
scraps = [
    "```",
    "~~~",
    "\n",
    "\n",
    "\r\n",
    "- ",
    "> ",
    "    ",
    "\t",
    "a|b\n-|-\n",
    "# ",
    "=",
    "語",
    "👍",
    "word ",
]
noise = st.lists(st.tuples(st.sampled_from(scraps), st.integers(1, 12)), max_size=40).map(
    lambda runs: "".join(scrap * count for scrap, count in runs)
)


def code(*pages):
    return "".join(token.content for page in pages for token in parse(page) if token.tag == "code")


def prose(*pages):
    text = " ".join(token.content for page in pages for token in parse(page) if token.type == "inline")
    return [word for word in text.split() if word not in ("h", "i")]


@quick
@given(documents, st.integers(200, 500))
def test_pages_hold_the_same_code_and_the_same_words(text, limit):
    pages = split(text, limit)
    assert code(*pages) == code(text)
    assert prose(*pages) == prose(text)


@quick
@given(documents | noise, st.integers(200, 500))
def test_pages_fit_once_escaped(text, limit):
    for page in split(text, limit):
        assert page.strip()
        assert sum(len(block.get("text", "").encode()) for block in blocks(page)) <= limit


@quick
@given(documents | noise, st.integers(200, 500), st.lists(st.floats(0, 1), min_size=4, max_size=4))
def test_only_the_last_page_changes_as_a_draft_grows(text, limit, shares):
    final = split(text, limit)
    for share in shares:
        settled = split(text[: int(share * len(text))], limit)[:-1]
        assert final[: len(settled)] == settled


@pytest.mark.parametrize(
    ("text", "pages"),
    [
        (" \n", []),
        ("Hello", ["Hello"]),
        ("```py\nx = 1", ["```py\nx = 1\n```"]),
        ("````\n```\n", ["````\n```\n````"]),
        ("- ~~~\n  x", ["- ~~~\n  x\n  ~~~"]),
        ("```\nx\n```", ["```\nx\n```"]),
    ],
)
def test_a_short_draft_is_one_page_with_its_fence_closed(text, pages):
    assert split(text) == pages


def test_a_fence_is_reopened_with_its_language():
    pages = split("```python\n" + "print(1)\n" * 3000 + "```")
    assert len(pages) == 3
    assert all(re.fullmatch(r"```python\n(print\(1\)\n)+```", page) for page in pages)


def test_code_quoted_in_a_list_survives_a_cut_at_any_point():
    text = "- > ```py\n" + "  > x = 1\n" * 30 + "  > ```"
    assert {code(*split(text, limit)) for limit in range(200, 220)} == {"x = 1\n" * 30}


def test_a_line_of_code_longer_than_a_page_loses_nothing():
    line = "ab, " * PAGE_BYTES
    assert code(*split(f"```\n{line}\n```")).replace("\n", "") == line


@pytest.mark.parametrize("grapheme", ["語", "e\u0301", "👩‍👩‍👧", "🇫🇷", "कि"])
def test_text_without_spaces_is_cut_between_graphemes(grapheme):
    pages = split(grapheme * 300, 500)
    assert len(pages) > 1
    assert "".join(pages) == grapheme * 300
    assert not any(page.replace(grapheme, "") for page in pages)


def test_emoji_count_as_their_shortcodes():
    assert all(len(page.replace("🙂", ":slightly_smiling_face:")) < PAGE_BYTES for page in split("🙂" * 2000))


def test_a_long_table_repeats_its_header_every_hundred_rows():
    header = "| n |\n|---|\n"
    assert split(header + "| 1 |\n" * 150) == [header + "| 1 |\n" * 99, header + "| 1 |\n" * 51]


def test_a_second_table_starts_a_page_and_takes_its_heading_along():
    section = "## Title\n\n| n |\n|---|\n| 1 |\n\n"
    assert split(section * 3) == [section] * 3


def test_a_page_does_not_expand_into_too_many_blocks():
    assert [page.count("#") for page in split("# Title\ntext\n" * 50)] == [20, 20, 10]
