import html
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from bot.slack.outgoing.markup import blocks, escape, literal, notification, streamable

quick = settings(derandomize=True, max_examples=200, deadline=None)
LIVE = re.compile(r"<!(here|channel|everyone|subteam)|<@U|(?<![a-z0-9])@(here|channel)(?![a-z0-9])", re.I)
PINGS = [
    "<!here>",
    "<!subteam^S1>",
    "<@U1>",
    "@channel",
    "&lt;!here>",
    "&#60;&#x21;everyone>",
    "&commat;here",
]
SCRAPS = [
    "<",
    "!",
    "@",
    "&",
    "lt;",
    "here",
    "U1",
    ">",
    "`",
    "```",
    "\n",
    "\n\n",
    " ",
    "- ",
    "    ",
    "語",
    "**",
]
texts = st.lists(st.sampled_from(PINGS + SCRAPS), max_size=25).map("".join)


def is_live(text):
    return bool(LIVE.search(text) or LIVE.search(html.unescape(text)))


def code_in(markdown):
    tokens = [
        inner for token in MarkdownIt("js-default").parse(markdown) for inner in token.children or [token]
    ]
    return [token.content.strip("\n") for token in tokens if token.tag == "code" and token.content.strip()]


def code_shown(shown):
    for block in shown:
        yield from code_in(block.get("text", ""))
        for part in block.get("elements", []):
            for span in part["elements"]:
                is_code = part["type"] == "rich_text_preformatted" or span.get("style", {}).get("code")
                if is_code and span["text"].strip():
                    yield span["text"].strip("\n")


@quick
@given(texts)
def test_nothing_that_slack_parses_can_ping_and_code_is_unaltered(text):
    shown = blocks(text)
    assert not any(is_live(block.get("text", "")) for block in shown)
    assert list(code_shown(shown)) == code_in(text)
    assert not is_live(escape(text))


@quick
@given(texts, st.integers(1, 30))
def test_a_notification_is_short_inert_and_never_empty(text, times):
    result = notification(text * times)
    assert 0 < len(result.encode()) <= 300
    assert "<" not in result
    assert not is_live(result)


@quick
@given(texts)
def test_a_stream_only_grows_never_pings_and_keeps_its_code(text):
    sent = ""
    for length in range(len(text) + 1):
        if (now := streamable(text[:length], final=False)) is not None:
            assert now.startswith(sent)
            assert not is_live(sent := now)
    if (whole := streamable(text, final=True)) is not None:
        assert whole.startswith(sent)
        assert not is_live(whole)
        assert whole.replace("\u200b", "") == text
        assert code_in(whole) == code_in(text)


@pytest.mark.parametrize(
    "text",
    [
        "a < b && c > d, and tags <@ allowed",
        "> see <https://a.example> or [this](https://a.example/?a=1&b=2)",
        "write to ana@here.com or <bo@example.com>",
        "```html\n<!DOCTYPE html>\n<!-- hi -->\n```",
    ],
)
def test_ordinary_text_is_sent_as_it_is(text):
    assert blocks(text) == [{"type": "markdown", "text": text}]
    assert streamable(text, final=True) == text


@pytest.mark.parametrize("text", ["\\<\\!here>", "&amp;lt;!here>", "<!&#104;ere>", "_@here_", "<!HERE|x>"])
def test_disguised_mentions_are_broken_too(text):
    assert "\u200b" in blocks(text)[0]["text"]


def test_a_link_to_a_profile_called_channel_still_works():
    assert blocks("https://a.example/@channel")[0]["text"] == "https://a.example/%40channel"


def test_only_the_code_that_holds_a_mention_leaves_markdown():
    assert blocks("Use:\n```\n<!here>\n```\nDone") == [
        {"type": "markdown", "text": "Use:\n"},
        *literal("<!here>"),
        {"type": "markdown", "text": "Done"},
    ]


def test_many_mentions_in_code_do_not_make_many_blocks():
    assert len(blocks("`<@U1>`\n\ntext\n\n" * 60)) == 2


@pytest.mark.parametrize(
    ("text", "sent"), [("Hi there", "Hi there"), ("Hi <!he", "Hi "), ("Hi &l", "Hi "), ("`<!here> ", None)]
)
def test_a_stream_holds_back_only_what_could_become_a_mention(text, sent):
    assert streamable(text, final=False) == sent


def test_literal_text_hides_nothing():
    [block] = literal("rm\u202e\u200b\r\x1b\xa0\ufe0f <!here> `é`\n\t語")
    shown = "rm⟨U+202E⟩⟨U+200B⟩⟨U+000D⟩⟨U+001B⟩⟨U+00A0⟩⟨U+FE0F⟩ <!here> `é`\n\t語"
    assert block["elements"] == [
        {"type": "rich_text_preformatted", "elements": [{"type": "text", "text": shown}]}
    ]
