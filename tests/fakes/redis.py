"""fakeredis behind a loopback port, so that the bot reaches it by REDIS_URL like any other server."""

import asyncio
from contextlib import asynccontextmanager, suppress

from fakeredis import FakeServer
from fakeredis._clients._tcp_server import encode_reply
from fakeredis.aioredis import AsyncFakeSocket
from redis.asyncio import Redis


class FakeRedis:
    """fakeredis's own TCP server polls, which would add 100 ms to every task."""

    def __init__(self):
        self.url = ""
        self.up = asyncio.Event()  # While this is clear, commands hang.
        self.up.set()
        self._server = FakeServer(version=(6, 2))
        self._clients = set()

    @asynccontextmanager
    async def serve(self):
        listener = await asyncio.start_server(self._talk, "127.0.0.1", 0)
        self.url = f"redis://127.0.0.1:{listener.sockets[0].getsockname()[1]}/0"
        try:
            yield self
        finally:
            listener.close()
            for client in self._clients:
                client.cancel()
            await asyncio.gather(*self._clients, return_exceptions=True)

    async def _talk(self, reader, writer):
        self._clients.add(asyncio.current_task())
        socket = AsyncFakeSocket(self._server, db=0, client_class=Redis)

        async def answer():
            while True:
                reply = await socket.responses.get()
                writer.write(encode_reply(reply, socket._client_info.protocol_version))

        answering = asyncio.create_task(answer())
        try:
            with suppress(ConnectionError, asyncio.CancelledError):
                while data := await reader.read(1 << 20):
                    await self.up.wait()
                    socket.sendall(data)
        finally:
            answering.cancel()
            socket._unblock_reason = b"timeout"  # A client that has left must not take a queued task.
            socket.kill()
            writer.close()
