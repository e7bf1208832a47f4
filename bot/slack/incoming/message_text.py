"""Read all that a person would see in a Slack message. No shape, however odd, raises an error."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

Node = dict[str, Any]

MAX_CHARACTERS = 100_000
MAX_DEPTH = 12
MAX_NODES = 20_000
CUT_SHORT = "\n[The rest of this message was left out.]"

TOKEN_OR_ENTITY = re.compile(r"<([^<>\n]+)>|&(amp|lt|gt);")
ENTITY = re.compile(r"&(amp|lt|gt);")
LABELLED = re.compile(r"<(?:#|!subteam\^)(\w+)\|@?([^<>]+)>")
ENTITIES = {"amp": "&", "lt": "<", "gt": ">"}
STYLES = {"bold": "**", "italic": "_", "strike": "~~"}
OWN_MENTION = "\0"  # Stands for the bot until it is known whether the message opens with it.

_SOMEONE = r"<(?:@|!(?:subteam|here|channel|everyone))[^<>]*>"
_GREETING = r"hi|hey|hello|yo|morning|good morning|ok|okay|yes|yeah|no|sure|sorry|oh|also|and|btw|please|pls"
_CALL = r"cc|fyi|ping|thanks|thank you|thx|ty|cheers|over to(?: you)?"
_ABOUT_THEM = r"['’]s| (?:said|says|wrote|asked|mentioned|thinks)\b"
SOMEONE = re.compile(_SOMEONE)
CODE_OR_QUOTE = re.compile(r"```.*?```|`[^`\n]*`|^&gt;[^\n]*", re.DOTALL | re.MULTILINE)
# Matched against text in which each run of mentions has become one "\0".
MENTIONS = re.compile(rf"{_SOMEONE}(?:(?:[ ,/]|and|or|&amp;){{0,6}}{_SOMEONE})*")
ADDRESSED = re.compile(
    rf"\A\W{{0,9}}(?:(?:{_GREETING})\W{{1,3}}){{0,3}}\0(?!{_ABOUT_THEM})"
    rf"|\b(?:{_CALL})\W{{0,3}}\0"
    r"|[,.?!\n] {0,3}\0[\s.?!]*\Z"
    r"|[,.?!\n] {0,3}\0[,:]? (?:(?:can|could|would|will|do|did|are|have) you|please|any|thoughts|wdyt)\b"
    r"|\b(?:what do you think|wdyt|thoughts) \0",
    re.IGNORECASE,
)


def user_ids(message: Node) -> set[str]:
    """Everyone whose name `message_text` would use."""
    reader = Reader({}, "")
    reader.message(message)
    return reader.users


def message_text(message: Node, names: Mapping[str, str], *, own_id: str = "") -> str:
    text = Reader(names, own_id).message(message)
    text = re.sub(rf"\A\s*(?:{OWN_MENTION}[,:]?[ \xa0]*)+", "", text)
    text = text.replace(OWN_MENTION, f"@{names.get(own_id, own_id)}").lstrip("\n").rstrip()
    return text if len(text) <= MAX_CHARACTERS else text[:MAX_CHARACTERS] + CUT_SHORT


def message_files(message: Node) -> list[Node]:
    forwarded = [
        file | {"forwarded": True}
        for attachment in _nodes(message, "attachments")
        for holder in (attachment, *_originals(attachment))
        for file in _nodes(holder, "files")
    ]
    unique: dict[str | int, Node] = {}
    for index, file in enumerate(_nodes(message, "files") + forwarded):
        unique.setdefault(_string(file, "id") or index, file)
    return list(unique.values())


def speaks_to_other(text: str, own_id: str) -> bool:
    """Whether a reply is addressed to somebody else, as opposed to being about them."""
    if f"<@{own_id}>" in text or f"<@{own_id}|" in text or not SOMEONE.search(text):
        return False
    return bool(ADDRESSED.search(MENTIONS.sub("\0", CODE_OR_QUOTE.sub("code", text))))


class Reader:
    """Turns one message into Markdown, and notes whom it names."""

    def __init__(self, names: Mapping[str, str], own_id: str) -> None:
        self.names, self.own_id = names, own_id
        self.users: set[str] = set()
        self.labels: dict[str, str] = {}
        self.nodes_left = MAX_NODES

    def message(self, message: Node, depth: int = 0) -> str:
        if depth > MAX_DEPTH:
            return ""
        # Rich text has only the ids of channels and groups; `text` may have their names.
        self.labels.update(LABELLED.findall(_string(message, "text")))
        # Beside blocks, `text` is only a fallback that Slack does not show.
        body = self.blocks(message, depth) or self.mrkdwn(_string(message, "text"))
        attachments = (self.attachment(node, depth + 1) for node in _nodes(message, "attachments"))
        text = _join("\n\n", body, *attachments)
        return text + CUT_SHORT if depth == 0 and self.nodes_left < 0 else text

    def blocks(self, holder: Node, depth: int) -> str:
        return _join("\n", *self.each(holder, "blocks", depth))

    def attachment(self, node: Node, depth: int) -> str:
        def field(*keys: str) -> str:
            return self.mrkdwn(_string(node, *keys))

        fields = (
            _join(": ", self.mrkdwn(_string(item, "title")), self.mrkdwn(_string(item, "value")))
            for item in _nodes(node, "fields")
        )
        original = _join("\n", *(self.message(message, depth) for message in _originals(node)))
        body = _join(
            "\n",
            field("pretext"),
            _link(_string(node, "title_link"), field("title")),
            original or _join("\n", field("text"), self.blocks(node, depth)),
            *fields,
            _string(node, "image_url"),
            *self.each(node, "actions", depth),
        )
        body = _join("\n", body or field("fallback"), field("footer"))
        author, url = field("author_name", "author_subname"), _string(node, "from_url", "original_url")
        if node.get("is_share") or node.get("is_msg_unfurl"):
            author = author or self.name(_string(node, "author_id")) or "someone else"
            return _quote(_join("\n", _join(" ", f"[Forwarded message from {author}]", url), body))
        if url or node.get("is_app_unfurl"):
            source = author or field("service_name") or "another site"
            return _quote(_join("\n", _join(" ", f"[Link preview from {source}]", url), body))
        return _join("\n", author, body)

    def each(self, holder: Node, key: str, depth: int) -> list[str]:
        return [self.element(node, depth + 1) for node in _nodes(holder, key)]

    def element(self, node: Node, depth: int) -> str:
        self.nodes_left -= 1
        if depth > MAX_DEPTH or self.nodes_left < 0:
            return ""
        text = _string(node, "text")
        match _string(node, "type"):
            case "text":
                return _styled(text.replace(OWN_MENTION, ""), node.get("style"))
            case "raw_text" | "markdown":
                return text.replace(OWN_MENTION, "")
            case "raw_number":
                return text or _string(node, "value")
            case "plain_text":
                return _unescape(text.replace(OWN_MENTION, ""))
            case "mrkdwn":
                return self.mrkdwn(text)
            case "link" | "message_mention":
                return _link(_string(node, "url"), text)
            case "user":
                return self.mention(_string(node, "user_id"))
            case "channel":
                return self.channel(_string(node, "channel_id"))
            case "usergroup":
                return self.group(_string(node, "usergroup_id"))
            case "broadcast":
                return "@" + _string(node, "range")
            case "emoji":
                return f":{_string(node, 'name')}:"
            case "color":
                return _string(node, "value")
            case "date":
                return _date(_string(node, "timestamp"), _string(node, "fallback"))
            case "divider":
                return "---"
            case "rich_text":
                return "\n".join(part.removesuffix("\n") for part in self.each(node, "elements", depth))
            case "rich_text_section":
                return "".join(self.each(node, "elements", depth))
            case "rich_text_quote":
                return _quote("".join(self.each(node, "elements", depth))) + "\n\n"
            case "rich_text_preformatted":
                return self.code(node, depth)
            case "rich_text_list":
                return self.items(node, depth)
            case "table" | "data_table":
                return self.table(node, depth)
            case "context" | "actions":
                return _join(" ", *self.each(node, "elements", depth))
            case "header":
                return "# " + self.parts(node, depth)
            case "button":
                return _join(" ", f"[Button: {self.parts(node, depth)}]", _string(node, "url"))
            case "image":
                return _join(" ", f"[Image: {_string(node, 'alt_text')}]", _string(node, "image_url"))
        return self.parts(node, depth)

    def parts(self, node: Node, depth: int) -> str:
        """A section, or a kind that Slack added later: whatever text it holds."""
        keys = (
            "title",
            "subtitle",
            "label",
            "text",
            "body",
            "description",
            "fields",
            "elements",
            "accessory",
        )
        parts = (
            self.mrkdwn(node[key])
            if isinstance(node.get(key), str)
            else _join("\n", *self.each(node, key, depth))
            for key in (*keys, "actions", "blocks", "child_blocks", "tasks", "details", "output")
        )
        return _join("\n", *parts)

    def code(self, node: Node, depth: int) -> str:
        # Slack makes links of what looks like an address, even in code.
        code = "".join(
            _string(part, "text", "url") or self.element(part, depth + 1) for part in _nodes(node, "elements")
        )
        fence = _backticks(code, 3)
        return f"{fence}{_string(node, 'language')}\n{code.replace(OWN_MENTION, '')}\n{fence}"

    def items(self, node: Node, depth: int) -> str:
        indent = "    " * min(_count(node, "indent"), MAX_DEPTH)
        ordered = node.get("style") == "ordered"
        return "\n".join(
            indent + (f"{number}. " if ordered else "- ") + item
            for number, item in enumerate(self.each(node, "elements", depth), _count(node, "offset") + 1)
        )

    def table(self, node: Node, depth: int) -> str:
        rows = [
            # An empty cell comes as null, and must keep its column.
            [self.element(cell, depth + 1) if isinstance(cell, dict) else "" for cell in row]
            for row in _list(node.get("rows"))
            if isinstance(row, list)
        ]
        rows[1:1] = [["---"] * len(header) for header in rows[:1]]
        cells = ([cell.replace("|", "\\|").replace("\n", "<br>") for cell in row] for row in rows)
        return "\n".join(f"| {' | '.join(row)} |" for row in cells)

    def mrkdwn(self, text: str) -> str:
        """One pass, so that what a person typed as a token or an entity stays as typed."""
        return TOKEN_OR_ENTITY.sub(self.token, text.replace(OWN_MENTION, ""))

    def token(self, match: re.Match[str]) -> str:
        if match[2]:
            return ENTITIES[match[2]]
        target, _, label = _unescape(match[1]).partition("|")
        match target[:1], target[1:].split("^"):
            case "@", [user]:
                return self.mention(user, label)
            case "#", [channel]:
                return self.channel(channel, label)
            case "!", ["subteam", group]:
                return label or self.group(group)
            case "!", ["date", timestamp, *_]:
                return _date(timestamp, label)
            case "!", ["here" | "channel" | "everyone" as everyone]:
                return "@" + everyone
        return _link(target, label) if re.match(r"[a-zA-Z][\w+.-]*:\S", target) else _unescape(match[0])

    def name(self, user: str, label: str = "") -> str:
        if user:
            self.users.add(user)
        return self.names.get(user) or label or user

    def mention(self, user: str, label: str = "") -> str:
        name = self.name(user, label)
        return OWN_MENTION if user and user == self.own_id else "@" + name

    def channel(self, channel: str, label: str = "") -> str:
        """The id stays, because tools take it."""
        name = self.names.get(channel) or label or self.labels.get(channel)
        return f"#{name} ({channel})" if name else f"#{channel}"

    def group(self, group: str) -> str:
        return "@" + (self.names.get(group) or self.labels.get(group, f"group-{group}"))


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _nodes(holder: Node, key: str) -> list[Node]:
    return [node for node in _list(holder.get(key)) if isinstance(node, dict)]


def _originals(attachment: Node) -> list[Node]:
    return [message for block in _nodes(attachment, "message_blocks") for message in _nodes(block, "message")]


def _string(node: Node, *keys: str) -> str:
    values = (node.get(key) for key in keys)
    return next((str(value) for value in values if isinstance(value, str | int | float) and value != ""), "")


def _count(node: Node, key: str) -> int:
    value = node.get(key)
    return value if isinstance(value, int) and value > 0 else 0


def _join(separator: str, *parts: str) -> str:
    return separator.join(part for part in parts if part.strip())


def _unescape(text: str) -> str:
    return ENTITY.sub(lambda match: ENTITIES[match[1]], text)


def _quote(text: str) -> str:
    return "\n".join(f"> {line}" for line in text.splitlines())


def _link(url: str, label: str) -> str:
    if url in (f"mailto:{label}", f"tel:{label}"):
        return label
    return f"[{label}]({url})" if url and label and label != url else url or label


def _backticks(code: str, at_least: int) -> str:
    return "`" * max([at_least, *(len(run) + 1 for run in re.findall("`+", code))])


def _styled(text: str, style: object) -> str:
    if not isinstance(style, dict) or not (core := text.strip()):
        return text
    if style.get("code"):
        marks = _backticks(text, 1) + " " * ("`" in text)
        return marks + text + marks[::-1]
    marks = "".join(mark for name, mark in STYLES.items() if style.get(name))
    return text.replace(core, marks + core + marks[::-1], 1)


def _date(timestamp: str, fallback: str) -> str:
    try:
        return f"{datetime.fromtimestamp(float(timestamp), UTC):%Y-%m-%d %H:%M} UTC"
    except (ValueError, OverflowError, OSError):
        return fallback
