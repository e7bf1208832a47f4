import html

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.slack.incoming.message_text import (
    MAX_CHARACTERS,
    message_files,
    message_text,
    speaks_to_other,
    user_ids,
)

quick = settings(derandomize=True, max_examples=100, deadline=None)


def read(**message):
    return message_text(message, {"U1": "Ana", "UBOT": "threadbot"}, own_id="UBOT")


def node(kind, *elements, **fields):
    return {"type": kind, "elements": list(elements), **fields}


def text(words, **style):
    return {"type": "text", "text": words, "style": style}


def section(*elements):
    return node("rich_text_section", *elements)


@pytest.mark.parametrize(
    ("raw", "seen"),
    [
        ("<@UBOT>", ""),
        (" <@UBOT>: ask <@U1>, <@U9> or <@UBOT>", "ask @Ana, @U9 or @threadbot"),
        ("<#C1|ops> <#C2|> <!here> <!subteam^S1|@sre>", "#ops (C1) #C2 @here @sre"),
        ("<https://a.example/?a=1&amp;b=2|docs>", "[docs](https://a.example/?a=1&b=2)"),
        ("<https://a.example> <mailto:a@b.example|a@b.example>", "https://a.example a@b.example"),
        ("<!date^1767225600^{date}|Jan 1>", "2026-01-01 00:00 UTC"),
        ("&lt;@U1&gt; &amp;lt; &copy;", "<@U1> &lt; &copy;"),
    ],
)
def test_tokens_and_entities_are_resolved(raw, seen):
    assert read(text=raw) == seen


@quick
@given(st.lists(st.sampled_from(["<", ">", "&", "amp;", "lt;", "@U1", "|", "x"])).map("".join))
def test_what_a_person_typed_comes_back_exactly(typed):
    assert read(text=html.escape(typed, quote=False)) == typed


def test_rich_text_is_preferred_and_keeps_its_structure():
    rich = node(
        "rich_text",
        section(
            node("user", user_id="UBOT"), text(" see "), text("this ", bold=True), text("a`b", code=True)
        ),
        node("rich_text_list", section(text("one")), section(node("user", user_id="U1")), style="ordered"),
        node("rich_text_list", section(node("link", url="https://a.example", text="in")), indent=1),
        node("rich_text_preformatted", text("a &lt; ```\n  "), node("link", url="http://x.py", text="x.py")),
        node("rich_text_quote", text("two\nlines")),
        section(text("end")),
    )
    assert read(text="fallback", blocks=[rich]) == (
        "see **this** `` a`b ``\n1. one\n2. @Ana\n    - [in](https://a.example)\n"
        "````\na &lt; ```\n  x.py\n````\n> two\n> lines\n\nend"
    )


def test_rich_text_takes_the_names_of_channels_and_groups_from_the_fallback():
    rich = section(node("channel", channel_id="C1"), text(" "), node("usergroup", usergroup_id="S1"))
    assert read(text="<#C1|ops> <!subteam^S1|@sre>", blocks=[rich]) == "#ops (C1) @sre"


def test_a_pasted_table_keeps_its_empty_cells():
    cell = {"type": "raw_text", "text": "a|b"}
    table = {"type": "table", "rows": [[cell, cell], [None, node("rich_text", section(text("2")))]]}
    seen = read(text="sum", attachments=[{"blocks": [table], "fallback": "[no preview available]"}])
    assert seen == "sum\n\n| a\\|b | a\\|b |\n| --- | --- |\n|  | 2 |"


def test_an_alert_is_read_from_blocks_and_attachments():
    down = {"type": "plain_text", "text": "Down"}
    blocks = [
        {"type": "header", "text": down},
        {"type": "section", "fields": [{"type": "mrkdwn", "text": "On call: <@U1>"}]},
        node("actions", {"type": "button", "text": down, "url": "https://a.example", "value": "unseen"}),
    ]
    card = {"title": "CPU", "title_link": "https://b.example", "fields": [{"title": "Load", "value": 0}]}
    assert read(blocks=blocks, attachments=[card, {"fallback": "Disk full"}]) == (
        "# Down\nOn call: @Ana\n[Button: Down] https://a.example\n\n"
        "[CPU](https://b.example)\nLoad: 0\n\nDisk full"
    )


def test_an_earlier_answer_is_read_as_it_was_written():
    assert read(text="short", blocks=[{"type": "markdown", "text": "`&amp;` <b>"}]) == "`&amp;` <b>"


def test_forwards_and_previews_are_quoted_with_their_authors():
    original = {"blocks": [node("rich_text", section(text("ship\nit "), node("user", user_id="U2")))]}
    attachments = [
        {"is_share": True, "author_id": "U1", "text": "ship it", "message_blocks": [{"message": original}]},
        {"from_url": "https://a.example", "service_name": "News", "text": "Story"},
    ]
    assert user_ids({"attachments": attachments}) == {"U1", "U2"}
    assert read(attachments=attachments) == (
        "> [Forwarded message from Ana]\n> ship\n> it @U2\n\n"
        "> [Link preview from News] https://a.example\n> Story"
    )


def test_forwarded_files_are_marked_and_listed_once():
    message = {
        "files": [{"id": "F1"}],
        "attachments": [{"is_share": True, "files": [{"id": "F1"}, {"id": "F2"}]}],
    }
    assert message_files(message) == [{"id": "F1"}, {"id": "F2", "forwarded": True}]


def test_depth_and_size_are_bounded():
    deep = text("bottom")
    for _ in range(5000):
        deep = section(deep)
    assert read(text="fallback", blocks=[deep]) == "fallback"
    assert (
        read(text="x" * 2 * MAX_CHARACTERS)[MAX_CHARACTERS:] == "\n[The rest of this message was left out.]"
    )


KINDS = ["text", "user", "date", "table", "link", "rich_text_list", "rich_text_preformatted", "mrkdwn", "new"]
KEYS = "text elements blocks attachments rows style indent timestamp user_id files fields is_share".split()  # noqa: SIM905
shapes = st.recursive(
    st.none() | st.integers() | st.floats() | st.sampled_from(["", "<!date^x>", "<@>", "<@U1>", "<"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.builds(
            lambda kind, fields: {"type": kind, **fields},
            st.sampled_from(KINDS),
            st.dictionaries(st.sampled_from(KEYS), inner, max_size=4),
        )
    ),
    max_leaves=12,
)


@quick
@given(shapes)
def test_any_shape_is_read_and_names_only_the_users_it_reported(shape):
    message = {"blocks": shape, "attachments": shape, "files": shape, "text": shape}
    assert ("Ana" in read(**message)) <= ("U1" in user_ids(message))
    assert all(isinstance(file, dict) for file in message_files(message))


@pytest.mark.parametrize(
    "raw",
    [
        "<@U2> can you check",
        "hey <@U2> and <@U3>, look",
        "<!subteam^S1|@sre> please look",
        "thanks <@U2>",
        "looks wrong, cc <@U2> <@U3>",
        "what do you think, <@U2>?",
        "That is odd. <@U2> could you look?",
    ],
)
def test_a_reply_to_someone_else_is_recognised(raw):
    assert speaks_to_other(raw, "UBOT")


@pytest.mark.parametrize(
    "raw",
    [
        "and in Japan?",
        "what did <@U2> say?",
        "summarise this for <@U2>",
        "summarise this for <@U2>, <@U3>",
        "<@U2>'s idea: is it sound?",
        "<@U2> said it fails, why?",
        "&gt; thanks <@U2>\ntranslate that",
        "<@U2> ask <@UBOT>",
    ],
)
def test_a_reply_about_someone_else_is_for_the_bot(raw):
    assert not speaks_to_other(raw, "UBOT")
