"""The embedded PostgreSQL and Redis. Both want a password, on a socket in a private folder."""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

import psutil

from apps.core.errors import Problem
from apps.core.text import one_line
from rensei.home import Home, cache_folder
from rensei.stack import processes, programs
from rensei.stack.processes import Service

SUPERUSER = "postgres"
SOCKET_FOLDER_PREFIX = "rensei-sockets-"


def _servers_user() -> pwd.struct_passwd | None:
    """PostgreSQL refuses to run as root, so root runs the servers as someone else."""
    if os.geteuid() != 0:
        return None
    for name in ("postgres", "nobody"):
        with suppress(KeyError):
            return pwd.getpwnam(name)
    raise Problem("no_user", "PostgreSQL cannot run as root. Add a user: useradd --system postgres")


class Servers:
    def __init__(self, home: Home, secrets: Mapping[str, str]) -> None:
        self._home = home
        self._secrets = secrets
        self._user = _servers_user()
        # Not in the home, or in TMPDIR: a socket's path must stay under about 100 bytes.
        self.sockets = self._hand_over(Path(tempfile.mkdtemp("", SOCKET_FOLDER_PREFIX, "/tmp")))

    def _hand_over(self, path: Path) -> Path:
        if self._user:
            os.chown(path, self._user.pw_uid, self._user.pw_gid)
        return path

    def _write(self, name: str, text: str) -> Path:
        (self.sockets / name).write_text(text)
        return self._hand_over(self.sockets / name)

    def _options(self, folder: Path) -> dict[str, Any]:
        options = {"cwd": folder, "env": {"PATH": os.defpath, "LC_ALL": "C"}}
        if self._user is None:
            return options
        return options | {"user": self._user.pw_uid, "group": self._user.pw_gid, "extra_groups": []}

    def _as_seen_from(self, folder: Path) -> str:
        """The servers' user owns the folder but cannot enter the home, so it is started there."""
        return "/proc/self/cwd" if self._user else str(folder)

    def database_url(self, role: str, password: str, database: str) -> str:
        return f"postgresql://{role}:{password}@{quote(str(self.sockets), safe='')}/{database}"

    @property
    def superuser_url(self) -> str:
        return self.database_url(SUPERUSER, self._secrets["superuser_password"], "postgres")

    @property
    def redis_url(self) -> str:
        return f"unix://:{self._secrets['redis_password']}@{self.sockets}/redis.sock"

    def postgres(self) -> Service:
        data = self._home.postgres
        if not data.exists():
            self._create_cluster()
        argv = [programs.path_of("postgres"), "-D", self._as_seen_from(data)]
        argv += ["-k", str(self.sockets), "-c", "listen_addresses=", "-c", "jit=off"]
        argv += ["-c", "log_min_error_statement=panic"]  # A statement holds people's text.
        log = self._home.logs / "postgres.log"
        return Service(
            "postgres", argv, log, self._options(data), self._postgres_is_ready, self._clear_remains
        )

    def _create_cluster(self) -> None:
        draft = self._home.postgres.with_suffix(".new")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(mode=0o700)
        password = self._write("password", self._secrets["superuser_password"])
        argv = [programs.path_of("initdb"), "-D", self._as_seen_from(self._hand_over(draft))]
        argv += ["-U", SUPERUSER, "--auth=scram-sha-256", f"--pwfile={password}"]
        argv += ["--encoding=UTF8", "--locale-provider=builtin", "--builtin-locale=C.UTF-8"]
        try:
            done = subprocess.run(argv, capture_output=True, text=True, **self._options(draft))
        except PermissionError:
            raise Problem(
                "no_cache",
                f"PostgreSQL's user cannot run the programs in {cache_folder()}. "
                "Set RENSEI_CACHE to a folder that every user can read.",
            ) from None
        finally:
            password.unlink()
        if done.returncode:
            raise Problem("start_failed", f"initdb failed: {one_line(done.stderr, 400)}")
        draft.rename(self._home.postgres)

    def _postgres_is_ready(self) -> bool:
        with suppress(OSError, IndexError):  # The file is made empty, and written a moment later.
            return (self._home.postgres / "postmaster.pid").read_text().split()[-1] == "ready"
        return False

    def _clear_remains(self) -> None:
        """After kill -9, backends may linger, and a dead server's id may still seem to be taken."""
        data = self._home.postgres
        if not (data / "postmaster.pid").exists():
            return
        remains = [
            process
            for process in psutil.process_iter(["name", "cwd"])
            if process.info["name"] == "postgres" and process.info["cwd"] == str(data)
        ]
        processes.stop(remains, first=signal.SIGQUIT)
        for lock in (data / "postmaster.pid", *self.sockets.glob(".s.PGSQL.*.lock")):
            lock.unlink(missing_ok=True)

    def redis(self) -> Service:
        """It keeps nothing on disk: whatever it loses, the reconcilers do again."""
        settings = [
            "port 0",
            'save ""',
            f"unixsocket {self.sockets}/redis.sock",
            "loglevel warning",
        ]
        password = f"requirepass {self._secrets['redis_password']}"
        config = self._write("redis.conf", "\n".join([*settings, password, ""]))
        argv = [programs.path_of("redis-server"), str(config)]
        log = self._home.logs / "redis.log"
        return Service("redis", argv, log, self._options(self.sockets), self._redis_is_ready)

    def _redis_is_ready(self) -> bool:
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(str(self.sockets / "redis.sock")) == 0
