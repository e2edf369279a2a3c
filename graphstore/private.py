"""A Postgres server of our own, on a Unix socket, for when no database is configured."""

import fcntl
import os
import pwd
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

from graphstore.errors import StoreError

# For a database that is thrown away, durability only costs time.
_THROWAWAY = ("fsync=off", "synchronous_commit=off", "full_page_writes=off", "autovacuum_naptime=5")


class PrivateServer:
    """The cluster in `folder`. As root, its programs run as an unprivileged user."""

    def __init__(self, folder: Path, options: Sequence[str] = ()) -> None:
        self._data = folder.absolute() / "postgres"
        self._options = ("listen_addresses=''", "unix_socket_directories=.", "jit=off", *options)
        self._owner = unprivileged_user() if os.geteuid() == 0 else None
        self._programs = self._find_programs()

    @property
    def url(self) -> str:
        return f"postgresql://linkcast@/postgres?host={quote(str(self._data))}"

    def start(self) -> None:
        if not (self._data / "PG_VERSION").exists():
            self._data.mkdir(mode=0o700, parents=True, exist_ok=True)
            if self._owner:
                os.chown(self._data, self._owner.pw_uid, self._owner.pw_gid)
            # Trust is safe: the only socket is in a folder that no other user can enter.
            self._must("initdb", "-U", "linkcast", "-A", "trust", "-E", "UTF8", "--locale=C")
        if self._run(self._programs / "pg_ctl", "status").returncode:
            options = " ".join(f"-c {option}" for option in self._options)
            self._must("pg_ctl", "start", "-o", options, "-l", str(self._data / "server.log"))

    def stop(self, mode: str = "fast") -> None:
        self._run(self._programs / "pg_ctl", "stop", "-m", mode)

    def _must(self, program: str, *arguments: str) -> None:
        done = self._run(self._programs / program, *arguments)
        if done.returncode:
            raise StoreError(
                f"the private Postgres in {self._data} did not start: {done.stderr.strip()}\n"
                "See server.log there, or set database.url or database.folder."
            )

    def _run(self, program: Path, *arguments: str) -> "subprocess.CompletedProcess[str]":
        owner = self._owner
        return subprocess.run(
            [program, *arguments],
            env={"PGDATA": str(self._data), "PATH": os.defpath},
            cwd="/",
            user=owner.pw_uid if owner else None,
            group=owner.pw_gid if owner else None,
            extra_groups=[] if owner else None,
            capture_output=True,
            text=True,
            check=False,
            start_new_session=True,  # so that Ctrl-C lets us finish before the server stops
        )

    def _find_programs(self) -> Path:
        on_path = shutil.which("pg_ctl")
        folders = [Path(sys.prefix) / "bin", *([Path(on_path).parent] if on_path else [])]
        folders += sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
        for folder in folders:
            with suppress(OSError):
                if not self._run(folder / "pg_ctl", "--version").returncode:
                    return folder
        user = f" that the user {self._owner.pw_name} can run" if self._owner else ""
        raise StoreError(f"found no Postgres{user}: install version 15+, or set database.url")


def unprivileged_user() -> pwd.struct_passwd:
    try:
        return pwd.getpwnam("postgres")
    except KeyError:
        return pwd.getpwnam("nobody")


@contextmanager
def shared_server(folder: Path) -> Iterator[str]:
    """The URL of the server in `folder`. The first process starts it and the last stops it."""
    folder.mkdir(parents=True, exist_ok=True)
    server = PrivateServer(folder)
    with (folder / "users.lock").open("w") as users:
        with _exclusive(folder / "control.lock"):
            fcntl.flock(users, fcntl.LOCK_SH)
            server.start()
        try:
            yield server.url
        finally:
            with _exclusive(folder / "control.lock"), suppress(BlockingIOError):
                fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
                server.stop()
                fcntl.flock(users, fcntl.LOCK_UN)


@contextmanager
def _exclusive(path: Path) -> Iterator[None]:
    with path.open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@contextmanager
def throwaway_server(options: Sequence[str] = _THROWAWAY) -> Iterator[PrivateServer]:
    """A fresh, running server that is deleted afterwards."""
    with tempfile.TemporaryDirectory(prefix="linkcast-") as folder:
        Path(folder).chmod(0o711)
        server = PrivateServer(Path(folder), options)
        try:
            server.start()
            yield server
        finally:
            server.stop("immediate")
