"""The default Redis: a persistent server under DATA_DIR, on a private socket, shared by every command.

Each user of it holds a shared lock and restarts it if it dies. The last one to leave shuts it down.
"""

import asyncio
import fcntl
import hashlib
import logging
import os
import shutil
import subprocess
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import IO
from urllib.parse import quote

from redis import RedisError
from redis.asyncio import Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from bot.errors import SetupError
from bot.store.chores import in_background, repeat

MAX_SOCKET_PATH = 100
START_S = 120  # Long enough to load a large append-only file.

log = logging.getLogger(__name__)


@asynccontextmanager
async def embedded_redis(data_dir: Path) -> AsyncIterator[str]:
    """Yields the server's URL."""
    try:
        server = Server(data_dir)
        users = (server.folder / "users.lock").open("w")
    except OSError as error:
        raise SetupError(
            f"DATA_DIR: cannot use {data_dir} ({error.strerror}). Choose a writable folder."
        ) from None
    with users:
        await _lock(users, fcntl.LOCK_SH)
        try:
            await server.ensure()
            async with in_background(repeat(server.revive, rest_s=0.5)):
                yield server.url
        finally:
            with suppress(BlockingIOError):
                fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
                await server.stop()


class Server:
    def __init__(self, data_dir: Path) -> None:
        self.folder = data_dir.resolve() / "redis"
        self.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.folder.mkdir(mode=0o700, exist_ok=True)
        self.socket = _socket_path(self.folder)
        self.url = f"unix://{quote(str(self.socket))}"
        self._child: subprocess.Popen[bytes] | None = None

    async def revive(self) -> None:
        if not self._running():
            log.error("the embedded Redis died; starting it again (see %s)", self.folder / "server.log")
            await self.ensure()

    async def ensure(self) -> None:
        if not self._running():
            await self._start()
        for _ in range(START_S * 100):
            if await self._answers():
                return
            if not self._running():
                break
            await asyncio.sleep(0.01)
        raise SetupError(
            f"The embedded Redis did not start: see {self.folder / 'server.log'}, or set REDIS_URL."
        )

    async def stop(self) -> None:
        while self._running():  # One that has only just started does not hear the first time.
            with suppress(RedisError):
                async with self._client() as redis:
                    await redis.shutdown()
            await asyncio.sleep(0.01)

    def _running(self) -> bool:
        if self._child:
            self._child.poll()
        with (self.folder / "server.lock").open("w") as lock:
            return not _try_lock(lock, fcntl.LOCK_SH)

    async def _start(self) -> None:
        with (
            (self.folder / "start.lock").open("w") as starting,
            (self.folder / "server.lock").open("w") as lock,
        ):
            await _lock(starting, fcntl.LOCK_EX)
            if self._running():
                return
            program = await _find_program(self.folder.parent / "valkey")
            await _lock(lock, fcntl.LOCK_EX)
            self._child = self._spawn(program, lock)

    def _spawn(self, program: str, lock: IO[str]) -> subprocess.Popen[bytes]:
        options = {
            "port": 0,
            "unixsocket": self.socket,
            "unixsocketperm": 700,
            "dir": self.folder,
            "appendonly": "yes",
            "appendfsync": "always",
            "save": "",
            "loglevel": "warning",
            "logfile": "server.log",
            "pidfile": "server.pid",
        }
        # The server inherits the lock, so no second one can ever open the same files. It has a
        # session of its own because Ctrl-C must not stop it before its users have finished.
        return subprocess.Popen(
            [program, *(part for name, value in options.items() for part in (f"--{name}", str(value)))],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[lock.fileno()],
            start_new_session=True,
            env={},
        )

    def _client(self) -> Redis:
        return Redis(unix_socket_path=str(self.socket), socket_timeout=5, retry=Retry(NoBackoff(), 0))

    async def _answers(self) -> bool:
        try:
            async with self._client() as redis:
                return bool(await redis.ping())
        except RedisError:
            return False


def _socket_path(folder: Path) -> Path:
    if len(os.fsencode(folder / "socket")) < MAX_SOCKET_PATH:
        return folder / "socket"
    short = Path(tempfile.gettempdir(), f"threadbot-{hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]}")
    short.mkdir(mode=0o700, exist_ok=True)
    if short.lstat().st_uid != os.getuid():
        raise SetupError(f"DATA_DIR: {short} belongs to someone else. Choose a shorter DATA_DIR.")
    return short / "socket"


def _try_lock(file: IO[str], mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


async def _lock(file: IO[str], mode: int) -> None:
    while not _try_lock(file, mode):  # noqa: ASYNC110 - a file lock has no event to wait on
        await asyncio.sleep(0.01)


async def _find_program(prefix: Path) -> str:
    """Once fetched, Valkey stays the choice: an older Redis could not read the files that it wrote."""
    fetched = prefix / "bin" / "valkey-server"
    if found := shutil.which(fetched) or shutil.which("valkey-server") or shutil.which("redis-server"):
        return str(found)
    log.warning("No Redis on PATH: fetching Valkey from conda-forge, once")
    from rattler import VirtualPackage, install, solve

    try:
        records = await solve(["conda-forge"], ["valkey-server"], virtual_packages=VirtualPackage.detect())
        await install(records, prefix, show_progress=False)
    except Exception as error:
        raise SetupError(
            f"REDIS_URL is not set and Valkey could not be fetched ({type(error).__name__}). "
            "Install redis-server or valkey-server, or set REDIS_URL."
        ) from None
    return str(fetched)
