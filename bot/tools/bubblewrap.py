"""The sandbox's walls, as a command line. Only what is named here exists inside them."""

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

NOBODY = 65534
ENVIRONMENT = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": "/work", "LANG": "C.UTF-8"}
YIELDING = ("nice", "choom", "-n", "1000", "--")  # When the machine runs short, the bot comes first.
TMP_BYTES = 64 << 20
SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib64"),
    *("/etc/alternatives", "/etc/ld.so.cache", "/etc/fonts", "/etc/ssl/certs", "/etc/pki/tls/certs"),
    *("/etc/pki/ca-trust", "/etc/ca-certificates"),
)
NAME_SERVICE = ("/etc/resolv.conf", "/etc/hosts", "/etc/nsswitch.conf")


@dataclass(frozen=True)
class Walls:
    network: bool = False
    private: Sequence[Path] = ()  # The bot's own paths, to be covered where they lie within the system's.

    def around(self, command: Sequence[str], directory: Path, files: Mapping[str, str]) -> list[str]:
        """Run with `directory`/work as /work, and `directory`/files/KEY as /work/files/VALUE."""
        bwrap = shutil.which("bwrap") or "bwrap"
        system = [*self._system(), *self._covers()]
        if os.geteuid() != 0:
            return [*YIELDING, bwrap, *system, *self._isolation(directory, files), "--", *command]
        # A sandbox that root starts is still root to the kernel, and `nobody` may have no way into
        # DATA_DIR. So an outer layer brings the directory within reach, and `nobody` starts the real one.
        return [
            *YIELDING,
            # --die-with-parent cannot signal across the change of user; a pid namespace ends regardless.
            *("setpriv", "--pdeathsig=KILL", "unshare", "--pid", "--kill-child", "--mount-proc"),
            *(bwrap, *system, "--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"),
            *("--bind", "/proc", "/proc", "--dev", "/dev", "--dir", "/tmp"),
            *("--bind", str(directory), "/mnt", "--ro-bind", bwrap, "/bwrap"),
            *("setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"),
            *("/bwrap", *self._system(), *self._isolation(Path("/mnt"), files), "--", *command),
        ]

    def _system(self) -> Iterator[str]:
        for path in (*SYSTEM, *(NAME_SERVICE if self.network else ())):
            # bwrap would make the parents itself, but closed to others.
            yield from ("--dir", str(Path(path).parent), "--ro-bind-try", path, path)

    def _covers(self) -> Iterator[str]:
        exposed = {path for path in self.private if path.is_relative_to("/usr") and path.exists()}
        for path in exposed:
            if not exposed.intersection(path.parents):
                cover = ("--tmpfs", str(path), "--remount-ro") if path.is_dir() else ("--ro-bind", os.devnull)
                yield from (*cover, str(path))

    def _isolation(self, directory: Path, files: Mapping[str, str]) -> Iterator[str]:
        yield from ("--unshare-all", "--unshare-user", "--disable-userns", "--die-with-parent")
        if self.network:
            yield "--share-net"
        yield from ("--uid", str(NOBODY), "--gid", str(NOBODY), "--cap-drop", "ALL", "--hostname", "sandbox")
        yield from ("--proc", "/proc", "--dev", "/dev")
        for scratch in ("/tmp", "/dev/shm"):
            yield from ("--size", str(TMP_BYTES), "--tmpfs", scratch)
        yield from ("--bind", str(directory / "work"), "/work", "--chdir", "/work", "--tmpfs", "/work/files")
        for key, name in files.items():
            yield from ("--ro-bind-try", str(directory / "files" / key), f"/work/files/{name}")
        for path in ("/work/files", "/proc", "/dev", "/"):
            yield from ("--remount-ro", path)
