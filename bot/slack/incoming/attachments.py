"""Fetch a message's files and keep what they hold. One that cannot be read becomes a note, never an error."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

import httpx

from bot import documents
from bot.agent.items import Attachment, Conversation, new_id
from bot.documents import Picture, Unreadable
from bot.slack.api import Api, Json, SlackError
from bot.store.files import MAX_BYTES_PER_CONVERSATION, Files

EXCERPT_CHARS = 24_000  # For all the files of a message together.
DOWNLOAD_S = 60
MAX_REDIRECTS = 3
FILE_HOSTS = ("files.slack.com", "files.slack-gov.com")
TOO_LARGE = f"it is larger than {documents.MAX_BYTES >> 20} MB"
SIGN_IN = "Slack sent a sign-in page instead, so the app probably lacks the files:read scope"


class Attachments:
    def __init__(self, api: Api, files: Files) -> None:
        self._api, self._files = api, files

    async def read(
        self, conversation: Conversation, message_id: str, files: Sequence[Json]
    ) -> list[Attachment]:
        return [
            await self._read(conversation, message_id, file, EXCERPT_CHARS // len(files)) for file in files
        ]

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
        """The token goes nowhere else."""
        api = httpx.URL(self._api.client.base_url)
        same_server = (url.scheme, url.host, url.port) == (api.scheme, api.host, api.port)
        return same_server or (url.scheme == "https" and url.host in FILE_HOSTS)


def described(message_id: str, file: Json) -> Attachment:
    """The id names the message too, so that deleting one message leaves another's copy of the file."""
    name = str(file.get("name") or file.get("title") or "file")
    return Attachment(
        id=f"{file.get('id') or new_id()}-{message_id}", name=name, forwarded="forwarded" in file
    )
