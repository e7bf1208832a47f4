"""A workspace's contents, and the Web API methods over them. Each method is named as in the SDK."""

import itertools
import time
from collections import defaultdict
from dataclasses import dataclass, field

from tests.fakes.slack_limits import STREAM_BYTES, Refusal, check_blocks, check_message, nodes, texts

TEAM, BOT, BOT_ID = "T0HOME", "U0BOT", "B0BOT"


@dataclass(eq=False)
class Posted:
    """A message. `data` is what the API and the events carry."""

    channel: str
    data: dict
    at: float = field(default_factory=time.monotonic)
    streamed: str | None = None
    streaming: bool = False
    cards: dict = field(default_factory=dict)
    reactions: set = field(default_factory=set)
    versions: list = field(default_factory=list)  # The time and `words` of each write by the bot.

    @property
    def ts(self):
        return self.data["ts"]

    @property
    def thread(self):
        return self.data.get("thread_ts", self.ts)

    @property
    def permalink(self):
        url = f"https://home.slack.com/archives/{self.channel}/p{self.ts.replace('.', '')}"
        return url if self.thread == self.ts else f"{url}?thread_ts={self.thread}&cid={self.channel}"

    @property
    def blocks(self):
        return self.data.get("blocks") or []

    @property
    def words(self):
        """The answer itself, without progress, notes or buttons."""
        if self.streamed is not None:
            return self.streamed
        if not self.blocks:
            return self.data["text"]
        return "\n".join(
            texts([block for block in self.blocks if block["type"] in ("markdown", "rich_text")])
        )

    @property
    def notes(self):
        return texts([block for block in self.blocks if block["type"] == "context"])

    @property
    def buttons(self):
        return {node["text"]["text"]: node for node in nodes(self.blocks) if node.get("type") == "button"}


class Workspace:
    def __init__(self):
        self.url = ""
        self.users = defaultdict(dict)  # Fields that differ from a full member's, by id.
        self.channels = defaultdict(dict)  # Fields that differ from a public channel's, and `members`.
        self.threads = defaultdict(list)  # By channel and root.
        self.files = {}  # Description and bytes, by id.
        self.ephemerals = []  # User and text.
        self.uploads = []  # Channel, thread, name and bytes.
        self.sessions = defaultdict(dict)  # By thread.
        self.homes = {}
        self.prompts = {}
        self._messages = {}
        self._micros = 0
        self._serial = itertools.count(1)

    def written(self, message, before):
        """The bot has posted a message, or changed it."""
        message.versions.append((time.monotonic(), message.words))

    def next_ts(self, ago_s=0):
        self._micros = max(self._micros + 1, time.time_ns() // 1000)
        return "{}.{:06}".format(*divmod(self._micros - int(ago_s * 10**6), 10**6))

    def add(self, text, *, channel="C0GEN", thread=None, user="U0ANN", ago_s=0, **fields):
        """Put a message in a channel, with no event."""
        data = {"type": "message", "ts": self.next_ts(ago_s), "user": user, "text": text, "thread_ts": thread}
        message = Posted(
            channel, {name: value for name, value in (data | fields).items() if value is not None}
        )
        self.channels[channel]
        self._messages[channel, message.ts] = message
        self.threads[channel, message.thread].append(message)
        if thread and (root := self._messages.get((channel, thread))):
            count = len(self.threads[channel, thread]) - 1
            root.data |= {"thread_ts": thread, "reply_count": count, "latest_reply": message.ts}
        return message

    def remove(self, message):
        del self._messages[message.channel, message.ts]
        self.threads[message.channel, message.thread].remove(message)

    def file(self, name, content, mimetype="text/plain", **fields):
        id = f"F{next(self._serial):04}"
        url = f"{self.url}/files/{id}"
        about = {"id": id, "name": name, "mimetype": mimetype, "size": len(content), "url_private": url}
        self.files[id] = about | fields, content
        return about | fields

    def replies(self, question):
        """The bot's messages after this one, in its thread."""
        thread = self.threads[question.channel, question.thread]
        return [message for message in thread if message.data.get("user") == BOT and message.ts > question.ts]

    def top_level(self, channel):
        roots = (thread[0] for (where, _), thread in self.threads.items() if where == channel and thread)
        return sorted((root for root in roots if root.thread == root.ts), key=lambda root: root.ts)

    def auth_test(self, **_):
        return {
            "url": "https://home.slack.com/",
            "team": "Home",
            "team_id": TEAM,
            "user": "threadbot",
            "user_id": BOT,
            "bot_id": BOT_ID,
        }

    def users_info(self, user, **_):
        name = user[2:].title()
        usual = {"id": user, "team_id": TEAM, "tz": "Europe/Lisbon", "profile": {"display_name": name}}
        return {"user": usual | self.users[user]}

    def users_list(self, **query):
        return _page("members", [self.users_info(user)["user"] for user in list(self.users)], **query)

    def users_conversations(self, **query):
        return _page("channels", [self._about(channel) for channel in self.channels], **query)

    def conversations_info(self, channel, **_):
        return {"channel": self._about(channel)}

    def conversations_members(self, channel, **query):
        return _page("members", self._about(channel)["members"], **query)

    def conversations_history(self, channel, **query):
        self._about(channel)
        return _messages(self.top_level(channel)[::-1], **query)

    def conversations_replies(self, channel, ts, **query):
        self._about(channel)
        asked = self._messages.get((channel, ts))
        if asked and asked.thread != ts:  # A reply comes alone.
            return {"messages": [asked.data]}
        if not (thread := self.threads.get((channel, ts))):
            raise Refusal("thread_not_found")
        tombstone = {"subtype": "tombstone", "ts": ts, "thread_ts": ts, "text": "This message was deleted."}
        page = _messages([message for message in thread if message is not asked], **query)
        root = asked.data if asked else tombstone
        return page | {"messages": [root, *page["messages"]]}  # The root heads every page.

    def assistant_search_context(self, query, action_token=None, **_):
        if not action_token:
            raise Refusal("invalid_action_token")
        found = [message for message in self._messages.values() if query in message.data["text"]]
        hits = [
            {
                "channel_id": hit.channel,
                "content": hit.data["text"],
                "author_name": hit.data["user"],
                "permalink": hit.permalink,
            }
            for hit in found
        ]
        return {"results": {"messages": hits}}

    def files_info(self, file, **_):
        return {"file": self.files[file][0]}

    def files_getUploadURLExternal(self, filename, **_):
        id = self.file(filename, b"")["id"]
        return {"file_id": id, "upload_url": f"{self.url}/files/{id}"}

    def files_completeUploadExternal(self, files, channel_id, thread_ts, **_):
        about, content = self.files[files[0]["id"]]
        self.uploads.append((channel_id, thread_ts, about["name"], content))
        return {"files": [about]}

    def chat_postMessage(self, channel, text="", blocks=(), thread_ts=None, metadata=None, **_):
        check_message(text, blocks, editing=False)
        message = self._post(channel, thread_ts, text, blocks=blocks or None, metadata=metadata)
        return self._done(message, None)

    def chat_update(self, channel, ts, text="", blocks=(), metadata=None, **_):
        message = self._find(channel, ts)
        if message.streaming:
            raise Refusal("streaming_state_conflict")
        check_message(text, blocks, editing=True)
        before, message.streamed, message.cards = message.data, None, {}
        message.data = (
            before | {"text": text, "blocks": list(blocks)} | ({"metadata": metadata} if metadata else {})
        )
        return self._done(message, before)

    def chat_delete(self, channel, ts, **_):
        self.remove(self._find(channel, ts))

    def chat_postEphemeral(self, user, text, **_):
        self.ephemerals.append((user, text))

    def chat_startStream(self, channel, thread_ts, chunks=(), recipient_team_id=None, **_):
        if not (recipient_team_id or channel.startswith("D")):
            raise Refusal("missing_recipient_team_id")
        message = self._post(channel, thread_ts, "")
        message.streamed, message.streaming = "", True
        return self._done(self._append(channel, message.ts, chunks), None)

    def chat_appendStream(self, channel, ts, chunks, **_):
        message = self._append(channel, ts, chunks)
        return self._done(message, message.data)

    def chat_stopStream(self, channel, ts, chunks=(), blocks=(), metadata=None, **_):
        check_blocks(blocks)
        message = self._append(channel, ts, chunks)
        message.streaming = False
        message.data |= {"blocks": list(blocks)} | ({"metadata": metadata} if metadata else {})
        return self._done(message, message.data)

    def reactions_add(self, channel, timestamp, name, **_):
        self._find(channel, timestamp).reactions.add(name)

    def reactions_remove(self, channel, timestamp, name, **_):
        if name not in (reactions := self._find(channel, timestamp).reactions):
            raise Refusal("no_reaction")
        reactions.remove(name)

    def agents_sessions_setStatus(self, thread_ts, status, title=None, **_):
        self.sessions[thread_ts] = {"title": title} | self.sessions[thread_ts] | {"status": status}

    def assistant_threads_setSuggestedPrompts(self, channel_id, prompts, **_):
        self.prompts[channel_id] = prompts

    def views_publish(self, user_id, view, **_):
        check_blocks(view["blocks"], most=100)
        self.homes[user_id] = view

    def _about(self, channel):
        if channel not in self.channels:
            raise Refusal("channel_not_found")
        direct = channel.startswith("D")
        members = [f"U{channel[1:]}", BOT] if direct else ["U0ANN", "U0BOB", BOT]
        return {
            "id": channel,
            "name": channel[2:].lower(),
            "is_im": direct,
            "members": members,
        } | self.channels[channel]

    def _post(self, channel, thread, text, **fields):
        channel = f"D{channel[1:]}" if channel.startswith("U") else channel
        if self.channels[channel].get("is_archived"):
            raise Refusal("is_archived")
        return self.add(text, channel=channel, thread=thread, user=BOT, bot_id=BOT_ID, **fields)

    def _find(self, channel, ts):
        if self.channels[channel].get("is_archived"):
            raise Refusal("is_archived")
        if (channel, ts) not in self._messages:
            raise Refusal("message_not_found")
        return self._messages[channel, ts]

    def _append(self, channel, ts, chunks):
        message = self._find(channel, ts)
        if not message.streaming:
            raise Refusal("message_not_in_streaming_state")
        text = message.streamed + "".join(
            chunk["text"] for chunk in chunks if chunk["type"] == "markdown_text"
        )
        if len(text.encode()) > STREAM_BYTES:
            raise Refusal("msg_too_long")
        message.streamed = message.data["text"] = text
        message.cards |= {chunk["id"]: chunk for chunk in chunks if chunk["type"] == "task_update"}
        return message

    def _done(self, message, before):
        self.written(message, before)
        return {"channel": message.channel, "ts": message.ts}


def _messages(messages, oldest=0, latest="inf", inclusive="0", include_all_metadata="0", **query):
    hidden = () if include_all_metadata == "1" else ("metadata",)
    ends = (oldest, latest) if inclusive == "1" else ()
    within = [m for m in messages if float(oldest) < float(m.ts) < float(latest) or m.ts in ends]
    page = _page("messages", within, **query)
    return page | {
        "messages": [{k: v for k, v in m.data.items() if k not in hidden} for m in page["messages"]]
    }


def _page(name, found, cursor=0, limit=100, **_):
    start, end = int(cursor), int(cursor) + min(int(limit), 200)
    return {
        name: found[start:end],
        "response_metadata": {"next_cursor": str(end) if end < len(found) else ""},
    }
