"""The private PostgreSQL cluster in SAYSO_HOME. Its first user starts it, its last stops it."""

import fcntl
import os
import pwd
import secrets
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

import structlog

from sayso.errors import SaysoError
from sayso.server.embedded import postgres
from sayso.settings import Settings

log = structlog.get_logger()
_PATIENCE = 120  # seconds to start or stop, crash recovery included


@contextmanager
def database(settings: Settings) -> Iterator[str]:
    """The URL of the database to use, for as long as the block lasts."""
    if settings.database_url:
        yield settings.database_url
    else:
        with Cluster(settings).running() as url:
            yield url


def _account() -> pwd.struct_passwd | None:
    """PostgreSQL refuses to run as root, so root's cluster belongs to another account."""
    if os.geteuid() != 0:
        return None
    for name in ("postgres", "nobody"):
        with suppress(KeyError):
            return pwd.getpwnam(name)
    raise SaysoError(
        "PostgreSQL cannot run as root, and there is no postgres or nobody account. Add one."
    )


class Cluster:
    def __init__(self, settings: Settings) -> None:
        self.home = settings.home_path
        self.folder = self.home / "postgres"
        self.data = self.folder / "data"
        self._account = _account()
        self._child: subprocess.Popen[bytes] | None = None
        try:
            self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._private(self.folder)
        except OSError as error:
            raise SaysoError(
                f"Cannot use {self.home}: {error.strerror}. Set SAYSO_HOME to another folder."
            ) from None
        version = self.data / "PG_VERSION"
        self.bin = postgres.find(
            settings.postgres_bin, int(version.read_text()) if version.exists() else None
        )

    @contextmanager
    def running(self) -> Iterator[str]:
        # The kernel drops a dead process's locks, so a user that was killed is no longer counted.
        with open(self.home / "users.lock", "a") as users:
            with self._turn():
                fcntl.flock(users, fcntl.LOCK_SH)
                self._ensure_started()
            done = threading.Event()
            watcher = threading.Thread(target=self._watch, args=(done,), daemon=True)
            watcher.start()
            try:
                yield f"postgresql://sayso@/postgres?host={quote(str(self._sockets()))}&port=5432"
            finally:
                done.set()
                watcher.join()
                with self._turn():
                    with suppress(BlockingIOError):
                        fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
                        self._stop()
                    fcntl.flock(users, fcntl.LOCK_UN)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with open(self.home / "start.lock", "a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def _private(self, folder: Path) -> None:
        owner = self._account.pw_uid if self._account else os.geteuid()
        with suppress(FileExistsError):
            folder.mkdir(mode=0o700)
            if self._account:
                os.chown(folder, owner, self._account.pw_gid)
        found = folder.lstat()
        if found.st_uid != owner or found.st_mode & 0o077:
            raise SaysoError(
                f"{folder} must belong to user id {owner} alone. Run as its owner, or chmod 700 it."
            )

    def _sockets(self) -> Path:
        """Under /tmp, as a socket's path is limited to about 100 bytes.

        It stays the same across restarts.
        """
        note = self.home / "sockets"
        if not note.exists() or not note.read_text():
            note.write_text(f"/tmp/sayso-{secrets.token_hex(8)}")
        return Path(note.read_text())

    def _spawn(self, program: str, data: str, *arguments: str) -> "subprocess.Popen[bytes]":
        as_user: dict[str, Any] = {}
        path = self.folder
        handle = os.open(self.folder, os.O_RDONLY)
        if self._account:
            as_user = {
                "user": self._account.pw_uid,
                "group": self._account.pw_gid,
                "extra_groups": [],
            }
            if sys.platform == "linux":
                # That account may not enter the folders above ours (/root). An open handle gets it
                # past them.
                as_user["pass_fds"] = [handle]
                path = Path(f"/proc/self/fd/{handle}")
        try:
            with open(self.home / "postgres.log", "a") as output:
                return subprocess.Popen(
                    [self.bin / program, "-D", path / data, *arguments],
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    cwd="/",
                    env={"PATH": os.defpath, "LC_ALL": "C"},
                    # Ctrl-C is for us; we stop the cluster after the server.
                    start_new_session=True,
                    **as_user,
                )
        except PermissionError:
            raise SaysoError(
                f"PostgreSQL's account may not run {self.bin}. Install it outside /root."
            ) from None
        finally:
            os.close(handle)

    def _failure(self, what: str) -> SaysoError:
        tail = (self.home / "postgres.log").read_text(errors="replace").splitlines()[-5:]
        return SaysoError(
            "\n".join([f"PostgreSQL did not {what}. From {self.home / 'postgres.log'}:", *tail])
        )

    def _state(self) -> int:
        """0 ready, 1 starting or stopping, 2 not there."""
        probe = [str(self.bin / "pg_isready"), "-q", "-h", str(self._sockets()), "-p", "5432"]
        return subprocess.run([*probe, "-U", "sayso", "-d", "postgres"]).returncode

    def _ensure_started(self) -> None:
        if not self.data.exists():
            # Made under another name, so that a half-made cluster is never mistaken for a whole
            # one.
            for leftover in self.folder.glob("new-*"):
                shutil.rmtree(leftover, ignore_errors=True)
            draft = f"new-{secrets.token_hex(4)}"
            if self._spawn(
                "initdb", draft, "-U", "sayso", "-A", "trust", "-E", "UTF8", "--no-locale"
            ).wait():
                raise self._failure("create its data folder")
            (self.folder / draft).rename(self.data)
        self._private(self._sockets())
        options = (
            "listen_addresses=",
            "port=5432",
            "fsync=on",
            f"unix_socket_directories={self._sockets()}",
        )
        deadline = time.monotonic() + _PATIENCE
        starts = 0
        while state := self._state():
            if state == 2 and (self._child is None or self._child.poll() is not None):
                # A start fails while the backends of a killed server are still on their way out.
                starts += 1
                time.sleep(0.2 * (starts - 1))
                self._child = self._spawn(
                    "postgres", "data", *(f"--{option}" for option in options)
                )
            if starts > 10 or time.monotonic() > deadline:
                raise self._failure("start")
            time.sleep(0.05)

    def _pid(self) -> int | None:
        with suppress(OSError, ValueError):
            return int((self.data / "postmaster.pid").read_text().partition("\n")[0])
        return None

    def _alive(self) -> bool:
        if self._child is not None:
            self._child.poll()  # reap it: a zombie would still count
        with suppress(OSError):
            if pid := self._pid():
                os.kill(pid, 0)
                return True
        return False

    def _watch(self, done: threading.Event) -> None:
        while not done.wait(1):
            if not self._alive():
                log.warning("private_cluster_restarting")
                try:
                    with self._turn():
                        self._ensure_started()
                except SaysoError as error:
                    log.error("private_cluster_down", error=str(error))

    def _stop(self) -> None:
        # Only a server that answers is signalled: the id in a stale file may be another process's
        # by now.
        if self._state() != 2 and (pid := self._pid()):
            os.kill(pid, signal.SIGINT)
            deadline = time.monotonic() + _PATIENCE
            while self._alive() and time.monotonic() < deadline:
                time.sleep(0.02)
        shutil.rmtree(self._sockets(), ignore_errors=True)
        (self.home / "sockets").unlink()
