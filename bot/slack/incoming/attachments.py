"""Fetch a message's files and keep what they hold. One that cannot be read becomes a note, never an error."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress

import httpx

from bot import documents
from bot.agent.items import Attachment, Conversation, Stop, new_id
from bot.agent.text import clean
from bot.documents import Picture, Unreadable
from bot.slack.api import Api, Json, SlackError
from bot.slack.incoming.message_text import message_files
from bot.store.entries import Deleted
from bot.store.files import MAX_BYTES_PER_CONVERSATION, Files
from bot.store.journal import Journal

MAX_FILES = 10  # As many as Slack lets one message have.
EXCERPT_CHARS = 24_000  # For all the files that are read together.
DOWNLOAD_S = 60
MAX_REDIRECTS = 3
FILE_HOSTS = ("files.slack.com", "files.slack-gov.com")
TOO_LARGE = f"it is larger than {documents.MAX_BYTES >> 20} MB"
TOO_MANY = f"only the newest {MAX_FILES} files are read; share it again"
STOPPED = "I was stopped while reading it; share it again"
SIGN_IN = "Slack sent a sign-in page instead, so the app probably lacks the files:read scope"


class Attachments:
    def __init__(self, api: Api, files: Files) -> None:
        self._api, self._files = api, files

    async def read(
        self, messages: Sequence[Json], journal: Journal, *, question_id: str
    ) -> dict[str, tuple[Attachment, ...]]:
        """Every file of each message, by its `ts`. The newest are read, and the rest only named."""
        files = [(message["ts"], file) for message in messages for file in message_files(message)]
        attachments = [described(ts, file, problem=TOO_MANY) for ts, file in files[:-MAX_FILES]]
        if newest := files[-MAX_FILES:]:
            async with _until_stopped(journal, question_id):
                for ts, file in newest:
                    chars = EXCERPT_CHARS // len(newest)
                    attachments.append(await self._read(journal.conversation, ts, file, chars))
        attachments += (described(ts, file, problem=STOPPED) for ts, file in files[len(attachments) :])
        by_message: dict[str, tuple[Attachment, ...]] = {message["ts"]: () for message in messages}
        for (ts, _), attachment in zip(files, attachments, strict=True):
            by_message[ts] += (attachment,)
        return by_message

    async def _read(self, conversation: Conversation, message_id: str, file: Json, chars: int) -> Attachment:
        if file.get("file_access") == "check_file_info":  # As files from other organisations come.
            with suppress(SlackError):
                file = file | (await self._api.call("files.info", file=file["id"], patience_s=5))["file"]
        attachment = described(message_id, file)
        try:
            data = await self._download(file)
            content = await documents.read(file.get("name") or "", file.get("mimetype") or "", data)
            stored = content.data if isinstance(content, Picture) else content.text.encode()
            if len(data) + len(stored) > await self._files.room(conversation):
                raise Unreadable(
                    f"this thread is at its limit of {MAX_BYTES_PER_CONVERSATION >> 20} MB of files"
                )
        except Unreadable as problem:
            return attachment.model_copy(update={"problem": str(problem)})
        await self._files.add(conversation, attachment.id, attachment.name, data, stored)
        if isinstance(content, Picture):
            return attachment.model_copy(update={"image_type": content.media_type})
        return attachment.model_copy(update={"excerpt": content.text[:chars], "length": len(content.text)})

    async def _download(self, file: Json) -> bytes:
        address = file.get("url_private_download") or file.get("url_private")
        if not address:
            raise Unreadable("it was deleted, or Slack does not let me see it")
        if (file.get("size") or 0) > documents.MAX_BYTES:
            raise Unreadable(TOO_LARGE)
        try:
            if file.get("is_external") or not self._is_slack(httpx.URL(address)):
                raise Unreadable("it is kept outside Slack; upload a copy")
            async with asyncio.timeout(DOWNLOAD_S), await asyncio.to_thread(self._client) as client:
                return await self._fetch(client, httpx.URL(address), "html" in (file.get("mimetype") or ""))
        except (httpx.HTTPError, httpx.InvalidURL, TimeoutError):
            raise Unreadable("the download from Slack failed; share it again") from None

    async def _fetch(self, client: httpx.AsyncClient, url: httpx.URL, is_html: bool) -> bytes:
        for _ in range(MAX_REDIRECTS):
            async with client.stream("GET", url) as response:
                if response.next_request:
                    if self._is_slack(url := response.next_request.url):
                        continue
                    break
                response.raise_for_status()
                # Slack serves a real HTML file as a download or as plain text.
                page = response.headers.get("content-type", "").startswith("text/html")
                if page and not (is_html and "content-disposition" in response.headers):
                    break
                data = bytearray()
                async for chunk in response.aiter_bytes():
                    data += chunk
                    if len(data) > documents.MAX_BYTES:
                        raise Unreadable(TOO_LARGE)
                return bytes(data)
        raise Unreadable(SIGN_IN)

    def _client(self) -> httpx.AsyncClient:
        return httpx.AsyncClient(headers={"Authorization": f"Bearer {self._api.client.token}"}, timeout=15)

    def _is_slack(self, url: httpx.URL) -> bool:
        """The token goes nowhere else, and never to a Web API method that poses as a file."""
        api = httpx.URL(self._api.client.base_url)
        same_server = (url.scheme, url.host, url.port) == (api.scheme, api.host, api.port)
        file_host = url.scheme == "https" and url.host in FILE_HOSTS
        return file_host or (same_server and not url.path.startswith("/api/"))


def described(message_id: str, file: Json, *, problem: str = "") -> Attachment:
    """The id names the message too, so that deleting one message leaves another's copy of the file."""
    return Attachment(
        id=f"{file.get('id') or new_id()}-{message_id}",
        name=clean(str(file.get("name") or file.get("title") or "file")),
        forwarded="forwarded" in file,
        problem=problem,
    )


@asynccontextmanager
async def _until_stopped(journal: Journal, question_id: str) -> AsyncIterator[None]:
    """Leave the block early if a stop, or the question's deletion, is waiting in the inbox."""

    async def watch() -> None:
        while not any(isinstance(entry, Stop) or entry == Deleted(id=question_id) for entry in journal.inbox):
            journal.arrived.clear()
            await journal.arrived.wait()
        deadline.reschedule(0)

    with suppress(TimeoutError):
        async with asyncio.timeout(None) as deadline:
            watcher = asyncio.create_task(watch())
            try:
                yield
            finally:
                watcher.cancel()
