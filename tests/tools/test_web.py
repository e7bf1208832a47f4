"""Every name here resolves, through a mock, to the test's own loopback server."""

import asyncio
import gzip
import re
import socket

import httpx
import pytest
from aiohttp import web

from bot.errors import SetupError
from bot.tools.download import MAX_BYTES, policy_for
from bot.tools.web import fetch_tool
from tests.tools.calling import call, error, text


class Site:
    def __init__(self):
        self.pages, self.connections = {}, 0

    def serve(self, body=b"", content_type="text/html", status=200, path="/", **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        self.pages[path] = {
            "body": body,
            "status": status,
            "headers": {"Content-Type": content_type, **headers},
        }
        return f"http://wiki.test{path}"

    async def answer(self, request):
        return web.Response(**self.pages[request.path])

    def resolve(self, *_):
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", ("127.0.0.1", self.port))]


@pytest.fixture
async def site():
    site = Site()
    server = web.Server(site.answer)

    def accept():
        site.connections += 1
        return server()

    listener = await asyncio.get_running_loop().create_server(accept, "127.0.0.1", 0)
    site.port = listener.sockets[0].getsockname()[1]
    site.fetch = fetch_tool(["Wiki.test"], site.resolve)
    yield site
    listener.close()
    await server.shutdown(0.1)


async def test_a_page_becomes_text_with_absolute_links_and_nothing_of_the_models(site):
    html = b"""<script>evil()</script><form><h1>Title</h1>
        <p>See <a href="/b?x=1&amp;y=2">this</a> and <a href="#top" title="Up">the top</a>.</p></form>"""
    result = await call(site.fetch, url=site.serve(html) + "?composed=1#part")
    assert result.text.strip() == "# Title\n\nSee [this](http://wiki.test/b?x=1&y=2) and the top."
    assert result.external
    assert site.fetch.spec.approval == "unseen_url"


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        ("Привет".encode("koi8-r"), "text/plain; charset=KOI8-R"),
        ('<meta charset="windows-1251">Привет'.encode("cp1251"), "text/html"),
        ("Привет".encode("utf-16"), "text/plain"),
        ("Привет".encode(), "application/json; charset=nonsense"),
    ],
)
async def test_any_charset_is_read(site, body, content_type):
    assert (await text(site.fetch, url=site.serve(body, content_type))).strip() == "Привет"


async def test_a_long_page_is_read_in_parts_that_cut_no_url(site):
    page = " ".join(f"https://example.test/{n}" for n in range(2000))
    url, start, parts = site.serve(page.encode(), "text/plain"), 0, []
    while more := re.search(
        r"\n\[The page.*start=(\d+)", part := await text(site.fetch, url=url, start=start)
    ):
        parts.append(part[: more.start()])
        start = int(more[1])
    assert "".join([*parts, part]) == page
    assert len(parts) == 3
    assert all(part.endswith(" ") for part in parts)


async def test_the_cap_counts_decompressed_bytes(site):
    url = site.serve(gzip.compress(b"a" * 10 * MAX_BYTES), "text/plain", Content_Encoding="gzip")
    assert await text(site.fetch, url=url, start=MAX_BYTES - 3) == "aaa\n[Only the first 2 MB were read.]"


@pytest.mark.parametrize(("status", "retryable"), [(404, False), (429, True), (503, True)])
async def test_a_failure_gives_the_status_an_excerpt_and_whether_to_retry(site, status, retryable):
    failure = await error(site.fetch, url=site.serve(b"x" * 500, "text/plain", status))
    assert failure == {"type": "http_error", "message": f"HTTP {status}: {'x' * 200}", "retryable": retryable}


async def test_what_is_not_text_is_named(site):
    assert "image/png" in (await error(site.fetch, url=site.serve(b"\x89PNG", "image/png")))["message"]


async def test_redirects_are_followed_but_not_for_ever(site):
    site.serve(b"arrived", "text/plain", path="/new")
    assert await text(site.fetch, url=site.serve(status=302, Location="/new")) == "arrived"
    assert "redirects" in (await error(site.fetch, url=site.serve(status=302, Location="/")))["message"]


@pytest.mark.parametrize(
    "url",
    [
        *("http://other.test/", "http://wiki.test:{port}/", "http://127.0.0.1:{port}/"),
        *("http://wiki.test@other.test/", "http://wiki.test.other.test/", "ftp://wiki.test/", "wiki.test"),
    ],
)
async def test_what_is_not_listed_is_refused_before_any_connection(site, url):
    assert (await error(site.fetch, url=url.format(port=site.port)))["type"] == "blocked_url"
    assert site.connections == 0


async def test_a_redirect_to_an_unlisted_private_host_is_refused(site):
    url = site.serve(status=302, Location="http://other.test/")
    assert (await error(site.fetch, url=url))["type"] == "blocked_url"
    assert site.connections == 1


async def test_a_host_can_be_listed_with_its_port(site):
    site.serve(b"hello", "text/plain")
    host = f"127.0.0.1:{site.port}"
    assert await text(fetch_tool([host], site.resolve), url=f"http://{host}/") == "hello"


@pytest.mark.parametrize(
    "address", ["10.1.2.3", "192.168.0.9", "169.254.7.7", "::1", "::ffff:127.0.0.1", "fd00::7"]
)
def test_private_ranges_are_open_only_to_listed_hosts(address):
    listed = {("wiki.test", 443)}
    assert policy_for(httpx.URL("https://wiki.test/"), listed).permits_address(address)
    assert not policy_for(httpx.URL("https://other.test/"), listed).permits_address(address)


@pytest.mark.parametrize("entry", ["http://wiki.test", "wiki.test:http", "*.test", "10.0.0.0/8"])
def test_a_malformed_private_host_is_a_setup_error(entry):
    with pytest.raises(SetupError, match="FETCH_PRIVATE_HOSTS"):
        fetch_tool([entry])
