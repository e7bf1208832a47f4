"""Download a URL as text. Every hop's address is checked before connecting, and every body is capped."""

import asyncio
import re
import sys
import zlib
from collections.abc import Collection
from contextlib import suppress
from http.cookiejar import CookieJar
from ipaddress import ip_network
from pathlib import Path
from subprocess import DEVNULL, PIPE

import httpx
from ssrfguard import Policy, Resolver, SSRFGuardError
from ssrfguard.httpx import AsyncClient
from w3lib.encoding import html_to_unicode

from bot.agent.tool import ToolError

MAX_BYTES = 2 << 20
MAX_REDIRECTS = 5
HEADERS = {"User-Agent": "Mozilla/5.0 (compatible; Threadbot)", "Accept-Encoding": "gzip"}
TEXTUAL = re.compile(r"text/.*|.*(json|xml|yaml|javascript|toml)|")
TLS = httpx.create_ssl_context()

Origins = Collection[tuple[str, int]]


def policy_for(url: httpx.URL, private: Origins) -> Policy:
    port = url.port or (443 if url.scheme == "https" else 80)
    if (url.host, port) in private:
        return Policy(
            allowed_ports=frozenset({port}), allowed_networks=(ip_network("0.0.0.0/0"), ip_network("::/0"))
        )
    return Policy()


async def read_url(url: str, private: Origins, resolver: Resolver | None) -> str:
    try:
        return await _follow(httpx.URL(url), private, resolver)
    except SSRFGuardError as error:
        message = f"Refused: {error}. An operator can allow a private host or a port in FETCH_PRIVATE_HOSTS."
        raise ToolError(message, type="blocked_url") from None
    except (httpx.InvalidURL, UnicodeError) as error:
        raise ToolError(f"That is not a valid URL: {error}", type="invalid_arguments") from None
    except (httpx.HTTPError, zlib.error) as error:
        raise ToolError(f"{type(error).__name__}: {error}", type="network_error", retryable=True) from None


async def _follow(url: httpx.URL, private: Origins, resolver: Resolver | None) -> str:
    # Redirects are followed here: each hop has its own policy, and httpx would read their bodies whole.
    cookies = CookieJar()
    for _ in range(MAX_REDIRECTS + 1):
        policy = policy_for(url, private)
        policy.check_url(str(url))
        async with (
            AsyncClient(
                policy=policy, resolver=resolver, verify=TLS, trust_env=False, cookies=cookies
            ) as client,
            client.stream("GET", url, headers=HEADERS, timeout=15) as response,
        ):
            if response.next_request:
                url = response.next_request.url
            elif response.is_success:
                return await _text(response)
            else:
                raise await _http_error(response)
    raise ToolError(f"The URL redirects more than {MAX_REDIRECTS} times.", type="http_error")


async def _http_error(response: httpx.Response) -> ToolError:
    status, excerpt = response.status_code, ""
    with suppress(ToolError):
        excerpt = " ".join((await _text(response))[:2000].split())[:200]
    retryable = status in (408, 425, 429, 500, 502, 503, 504)
    return ToolError(f"HTTP {status}: {excerpt}", type="http_error", retryable=retryable)


async def _text(response: httpx.Response) -> str:
    content_type = response.headers.get("content-type", "")
    media_type = content_type.partition(";")[0].strip().lower()
    if not TEXTUAL.fullmatch(media_type):
        raise ToolError(f"The URL holds {media_type[:80]}, which is not text.", type="unsupported_content")
    body = await _body(response)
    _, text = await asyncio.to_thread(html_to_unicode, content_type, body[:MAX_BYTES])
    if "html" in media_type:
        text = await _readable(text, response.url.copy_with(fragment=None))
    return text + (f"\n[Only the first {MAX_BYTES >> 20} MB were read.]" if len(body) > MAX_BYTES else "")


async def _body(response: httpx.Response) -> bytes:
    """Up to one byte more than the cap. httpx would inflate each chunk whole, however large it came out."""
    encoding = response.headers.get("content-encoding", "").lower() or "identity"
    if encoding not in ("identity", "gzip"):
        raise ToolError(f"The page is encoded as {encoding[:80]}, not as asked.", type="unsupported_content")
    body, gzip = bytearray(), zlib.decompressobj(zlib.MAX_WBITS | 16)
    async for chunk in response.aiter_raw():
        room = MAX_BYTES + 1 - len(body)
        body += gzip.decompress(chunk, room) if encoding == "gzip" else chunk[:room]
        if len(body) > MAX_BYTES or gzip.eof:
            break
    return bytes(body)


async def _readable(html: str, url: httpx.URL) -> str:
    command = (sys.executable, "-P", str(Path(__file__).with_name("page.py")), str(url))
    process = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
    try:
        text, _ = await process.communicate(html.encode(errors="replace"))
    finally:
        with suppress(ProcessLookupError):
            process.kill()
    if process.returncode:
        raise ToolError("The page is too complex to turn into text.", type="unsupported_content")
    return text.decode()
