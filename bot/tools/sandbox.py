"""A private, lasting directory for each conversation, and commands that can touch nothing else.

What a command leaves behind may be a trap, so it is only ever read, measured and removed from inside.
"""

import asyncio
import os
import re
import shutil
import sys
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory
from typing import Protocol
from urllib.parse import quote, unquote, urlsplit
from weakref import WeakValueDictionary

from bot.agent.items import Conversation, new_id
from bot.agent.tool import ToolError
from bot.config import Settings
from bot.tools.bubblewrap import ENVIRONMENT, NOBODY, Walls
from bot.tools.process import MAX_OUTPUT_BYTES, Finished, run_process

CHORE_TIMEOUT_S = 30
MEASURE = r"find . -type d ! -perm -u=rx -execdir chmod u+rx {} \; ; du -sxB1 ."
READ = 'path=$(realpath -e -- "$1") && [[ $path == /work/* && -f $path ]] && cat "$path"'
EMPTY = "chmod -R u+rwX /work; rm -rf /work"


class ConversationFiles(Protocol):
    """The files that people attached to a conversation."""

    async def names(self, conversation: Conversation) -> dict[str, str]:
        """Each file's id, and the name that its sender gave it."""

    async def data(self, conversation: Conversation, file_id: str) -> bytes | None: ...


@dataclass(frozen=True)
class Limits:
    time_s: float = 120
    memory_bytes: int = 1 << 30
    disk_bytes: int = 512 << 20
    processes: int = 128


async def probe(settings: Settings) -> str | None:
    """Start the real sandbox once. If it cannot be used, say why and how to fix it, in one line."""
    if sys.platform != "linux":
        return "The sandbox needs Linux. Run a worker there, or use `threadbot chat --host-shell`."
    if not shutil.which("bwrap"):
        return "bwrap is not on PATH. Install bubblewrap 0.8 or later, such as by `apt install bubblewrap`."
    if settings.sandbox_network and settings.redis_url:
        redis = urlsplit(settings.redis_url.get_secret_value())
        if redis.scheme != "unix" and not redis.password:
            return "SANDBOX_NETWORK would let commands reach Redis. Give Redis a password, or turn it off."
    try:
        with TemporaryDirectory(dir=await asyncio.to_thread(_root, settings)) as directory:
            finished = await _chore(_walls(settings), Path(directory), "true")
    except OSError as error:
        return f"The sandbox cannot start ({error}). Check that DATA_DIR is writable."
    if finished.exit_code:
        return (
            f"The sandbox cannot start ({' '.join(finished.text.split())[:200]}). It needs bubblewrap 0.8 or "
            "later, util-linux and unprivileged user namespaces: see docs/tools.md."
        )
    return None


class Sandbox:
    def __init__(self, settings: Settings, files: ConversationFiles, limits: Limits | None = None) -> None:
        self.limits = limits or Limits()
        self.network = settings.sandbox_network
        self._root, self._walls, self._files = _root(settings), _walls(settings), files
        self._locks: WeakValueDictionary[Conversation, asyncio.Lock] = WeakValueDictionary()

    async def run(
        self, conversation: Conversation, command: str, progress: Callable[[str], None]
    ) -> Finished:
        limits, directory = self.limits, self._directory(conversation)
        files = await self._fetch_files(conversation)
        full = await self._is_full(directory)

        async def watchdog(pid: int) -> str:
            if await asyncio.to_thread(_memory_bytes, pid) > limits.memory_bytes:
                return f"{limits.memory_bytes >> 20} MB of memory"
            if not full and await self._is_full(directory):
                return f"{limits.disk_bytes >> 20} MB in /work"
            return ""

        limited = [
            *("prlimit", f"--data={limits.memory_bytes}", f"--nproc={limits.processes}", "--core=0"),
            f"--fsize={0 if full else limits.disk_bytes}",  # In a full directory, one can still delete.
            *("bash", "-c", command),
        ]
        finished = await run_process(
            self._walls.around(limited, directory, files),
            env=ENVIRONMENT,  # For bwrap itself too: its own environment can be read from inside.
            timeout_s=limits.time_s,
            progress=progress,
            watchdog=watchdog,
        )
        warning = b"[/work was full: nothing can be written until files are deleted]\n" if full else b""
        return Finished(finished.exit_code, warning + finished.output, finished.limit_passed)

    async def read(self, conversation: Conversation, path: str, max_bytes: int) -> bytes:
        """The bytes of a regular file under /work."""
        missing = ToolError(f"There is no regular file {path[:200]!r} under /work.", type="not_found")
        if "\0" in path:
            raise missing
        files = await self._fetch_files(conversation)
        directory = self._directory(conversation)
        finished = await _chore(self._walls, directory, READ, path, files=files, max_bytes=max_bytes)
        if len(finished.output) > max_bytes:
            raise ToolError(f"The file is larger than {max_bytes:,} bytes.", type="too_large")
        if finished.exit_code:
            raise missing
        return finished.output

    async def sweep(self, exists: Callable[[Conversation], Awaitable[bool]]) -> None:
        """Remove what belongs to conversations that are gone, and attachments that were deleted."""
        for directory in await asyncio.to_thread(lambda: list(self._root.glob("*%3A*%3A*"))):
            conversation = Conversation.parse(unquote(directory.name))
            async with self._lock(conversation):
                if await exists(conversation):
                    await asyncio.to_thread(_prune, directory, await self._files.names(conversation))
                else:
                    await _chore(self._walls, directory, EMPTY)
                    await asyncio.to_thread(shutil.rmtree, directory, ignore_errors=True)

    def _directory(self, conversation: Conversation) -> Path:
        return self._root / quote(str(conversation), safe="")

    def _lock(self, conversation: Conversation) -> asyncio.Lock:
        return self._locks.setdefault(conversation, asyncio.Lock())

    async def _fetch_files(self, conversation: Conversation) -> dict[str, str]:
        directory = self._directory(conversation)
        async with self._lock(conversation):
            names = await self._files.names(conversation)
            await asyncio.to_thread(_prepare, directory)
            kept = await asyncio.to_thread(_prune, directory, names)
            for id in names:
                if _key(id) not in kept and (data := await self._files.data(conversation, id)) is not None:
                    await asyncio.to_thread(_store, directory, id, data)
        return {_key(id): name for id, name in safe_names(names).items()}

    async def _is_full(self, directory: Path) -> bool:
        size = (await _chore(self._walls, directory, MEASURE)).text.partition("\t")[0]
        return not size.isdigit() or int(size) > self.limits.disk_bytes


def safe_names(names: Mapping[str, str]) -> dict[str, str]:
    """Give each file a name of its own that is one path component, as near to its sender's as may be."""
    taken: dict[str, str] = {}
    for id, given in sorted(names.items()):
        plain = re.sub(r"[/\x00-\x1f\ud800-\udfff]", "_", given).encode()[-200:].decode(errors="ignore")
        name = first = PurePath(plain if plain.strip(".") else "file")
        copies = 1
        while str(name) in taken:
            copies += 1
            name = PurePath(f"{first.stem}-{copies}{first.suffix}")
        taken[str(name)] = id
    return {id: name for name, id in taken.items()}


def _root(settings: Settings) -> Path:
    settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    root = settings.data_dir.resolve() / "sandbox"
    root.mkdir(mode=0o700, exist_ok=True)
    return root


def _walls(settings: Settings) -> Walls:
    private = (Path.cwd(), settings.data_dir, settings.mcp_config, settings.channels_file)
    return Walls(settings.sandbox_network, [path.resolve() for path in private if path])


async def _chore(
    walls: Walls,
    directory: Path,
    script: str,
    *arguments: str,
    files: Mapping[str, str] = {},
    max_bytes: int = MAX_OUTPUT_BYTES,
) -> Finished:
    await asyncio.to_thread(_prepare, directory)
    command = ["prlimit", "bash", "-c", f"exec 2>/dev/null; {script}", "bash", *arguments]
    return await run_process(
        walls.around(command, directory, files),
        env=ENVIRONMENT,
        timeout_s=CHORE_TIMEOUT_S,
        max_bytes=max_bytes,
    )


def _prepare(directory: Path) -> None:
    # Inside, these are all mount points or out of sight, so none can have been swapped for a link.
    for path in (directory, directory / "files", directory / "work", directory / "work/files"):
        path.mkdir(exist_ok=True)
        path.chmod(0o755)
    if os.geteuid() == 0:
        os.chown(directory / "work", NOBODY, NOBODY)


def _key(file_id: str) -> str:
    return sha256(file_id.encode()).hexdigest()


def _prune(directory: Path, names: Mapping[str, str]) -> set[str]:
    """Delete the stored files that are no longer listed, and return the keys of the others."""
    stored, listed = {path.name for path in directory.glob("files/*")}, set(map(_key, names))
    for key in stored - listed:
        (directory / "files" / key).unlink(missing_ok=True)
    return stored & listed


def _store(directory: Path, file_id: str, data: bytes) -> None:
    draft = directory / new_id()  # Another worker must never find half a file.
    draft.write_bytes(data)
    draft.chmod(0o444)
    draft.replace(directory / "files" / _key(file_id))


def _memory_bytes(pid: int) -> int:
    """The resident memory of a process and its descendants."""
    children, pages = defaultdict(list), {}
    for stat in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):  # It has just exited.
            fields = (stat / "stat").read_bytes().rpartition(b")")[2].split()
            children[int(fields[1])].append(int(stat.name))
            pages[int(stat.name)] = int(fields[21])
    family = [pid]
    for member in family:
        family += children.pop(member, [])
    return sum(pages.get(member, 0) for member in family) * os.sysconf("SC_PAGE_SIZE")
