"""Start the stack in order, restart what dies, and stop it all again."""

import fcntl
import json
import os
import secrets
import shutil
import signal
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import IO, Any

from apps.core.errors import Problem
from apps.core.text import digest
from rensei.home import Home, write_private
from rensei.stack import database, health, processes, programs, public
from rensei.stack.processes import Service
from rensei.stack.rotation import Rotation
from rensei.stack.servers import SOCKET_FOLDER_PREFIX, Servers

USUAL_PORT = 8700
_SECRETS = ["secret_key", "encryption_key"]
_SECRETS += ["superuser_password", "owner_password", "app_password", "redis_password"]
_SERVERS = ("postgres", "redis")
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_WATCH_SECONDS = 0.5


def stop_processes(state: dict[str, Any]) -> None:
    """Stop what a state file names, ours before the servers. Runners go on, and wait for us."""
    found = {name: processes.find(each) for name, each in state.get("processes", {}).items()}
    processes.stop(process for name, process in found.items() if name not in _SERVERS)
    processes.stop(found.get(name) for name in _SERVERS)
    sockets = Path(state.get("settings", {}).get("RENSEI_SOCKETS", ""))
    if sockets.name.startswith(SOCKET_FOLDER_PREFIX):
        shutil.rmtree(sockets, ignore_errors=True)


def listen(port: int | None, *, last: int | None = None) -> socket.socket:
    """The port that was asked for. Otherwise the last one if possible: runners call it."""
    preferred = last or (USUAL_PORT if port is None else 0)
    for candidate in [port] if port else [preferred, 0]:
        try:
            return socket.create_server(("127.0.0.1", candidate), backlog=1024)
        except OSError as error:
            cause = os.strerror(error.errno or 0).lower()
    raise Problem("port_taken", f"Port {port} cannot be used ({cause}). Pick another with --port.")


def take_home(home: Home) -> IO[str]:
    home.create()
    lock = home.lock.open("a")

    def locked() -> bool:
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        return False

    if not processes.wait_until(locked, seconds=0.5):  # Someone may only be looking.
        raise Problem("already_up", "Rensei is already running here. See `rensei status`.")
    return lock


def new_secrets() -> dict[str, str]:
    return {name: secrets.token_hex(32) for name in _SECRETS}


class Supervisor:
    def __init__(self, home: Home, *, port: int | None) -> None:
        self._home = home
        self._port = port
        self._services: list[Service] = []
        self._state: dict[str, Any] = {}

    def run(self, on_ready: Callable[[], None]) -> None:
        """Return once asked to stop, with everything stopped."""
        for number in _STOP_SIGNALS:
            signal.signal(number, signal.default_int_handler)
        with take_home(self._home):
            self._home.require_whole()
            last = self._home.state()
            write_private(self._home.state_file, json.dumps(last | {"ready": False}))
            stop_processes(last)
            with listen(self._port, last=last.get("port")) as listener:
                try:
                    self._start(listener, prepared=last.get("prepared"))
                    on_ready()
                    self._watch(listener)
                except KeyboardInterrupt:
                    pass
                finally:
                    for number in _STOP_SIGNALS:
                        signal.signal(number, signal.SIG_IGN)
                    self._save(ready=False)
                    stop_processes(self._state)

    def _save(self, **changes: Any) -> None:
        identities = {service.name: service.identity for service in self._services}
        self._state |= {**changes, "processes": identities}
        write_private(self._home.state_file, json.dumps(self._state))

    def _launch(self, *services: Service) -> None:
        for service in services:
            self._services.append(service)
            service.start()
            self._save()
        for service in services:
            service.wait_until_ready()

    def _start(self, listener: socket.socket, *, prepared: str | None) -> None:
        public_url = public.origin_of(os.environ.get(public.VARIABLE, ""), given_as=public.VARIABLE)
        port = listener.getsockname()[1]
        url = f"http://127.0.0.1:{port}"
        self._save(port=port, url=url, supervisor=processes.identity_of(os.getpid()))
        self._save(
            settings=self._start_servers() | {"RENSEI_URL": url, public.VARIABLE: public_url}
        )
        self._save(
            database=digest(database.address_of(os.environ.get("DATABASE_URL", ""))),
            keeps_its_key=not os.environ.get("RENSEI_ENCRYPTION_KEY"),
        )
        self._prepare(prepared)
        self._serve(listener)

    def _rotation(self) -> Rotation | None:
        rotation = Rotation.pending(self._home)
        return rotation if rotation and rotation.database == self._state["database"] else None

    def _prepare(self, prepared: str | None) -> None:
        if rotation := self._rotation():
            settings = self._state["settings"] | {"RENSEI_ENCRYPTION_KEY": rotation.new}
            self._save(settings=settings, is_rotating=True)
        # An outside database can change behind our back, so it is looked at on every start.
        version = None if os.environ.get("DATABASE_URL") else self._version_of_the_schema()
        if rotation or version is None or version != prepared or not self._home.api_key.exists():
            preparing = self._ours("prepare")
            self._launch(preparing)
            preparing.run_to_its_end()
            self._services.remove(preparing)
        if rotation:
            rotation.finish(self._home)
        identity = self._secrets().get("identity", {})
        self._save(prepared=version, identity=identity, is_rotating=False)

    def _serve(self, listener: socket.socket) -> None:
        web = self._ours("web", str(listener.fileno()), pass_fds=[listener.fileno()])
        web.is_ready = lambda: health.is_healthy(self._state["url"])
        ready_file = Path(self._state["settings"]["RENSEI_SOCKETS"], "worker.ready")
        ready_file.unlink(missing_ok=True)
        worker = self._ours("worker", str(ready_file))
        worker.is_ready = ready_file.exists
        self._launch(web, worker)
        self._launch(self._ours("beat"))
        self._save(ready=True)

    def _start_servers(self) -> dict[str, str]:
        """Returns the settings with which our own processes find them."""
        owner_url, redis_url = os.environ.get("DATABASE_URL"), os.environ.get("REDIS_URL")
        if owner_url:
            database.require_ours(owner_url)
            database.ensure_vectors(owner_url)
        if redis_url:
            health.require_redis(redis_url)
        keys = self._secrets()
        servers = Servers(self._home, keys)
        self._save(settings={"RENSEI_SOCKETS": str(servers.sockets)})
        if not redis_url:
            self._launch(servers.redis())
        if not owner_url:
            self._launch(servers.postgres())
            database.create_embedded(servers.superuser_url, owner_password=keys["owner_password"])
            owner_url = servers.database_url(database.OWNER, keys["owner_password"], database.NAME)
        app_url = os.environ.get("RENSEI_APP_DATABASE_URL")
        app_url = app_url or database.application_url(owner_url, password=keys["app_password"])
        return {
            "DATABASE_URL": owner_url,
            "REDIS_URL": redis_url or servers.redis_url,
            "RENSEI_APP_DATABASE_URL": app_url,
            "RENSEI_BWRAP": health.bwrap(),
            "RENSEI_ENCRYPTION_KEY": os.environ.get("RENSEI_ENCRYPTION_KEY")
            or keys["encryption_key"],
            "RENSEI_SECRET_KEY": keys["secret_key"],
            "RENSEI_SOCKETS": str(servers.sockets),
        }

    def _secrets(self) -> dict[str, Any]:
        path = self._home.secrets
        if not path.exists() and not self._home.postgres.exists():
            write_private(path, json.dumps(new_secrets()))
        return self._home.read_secrets()

    def _version_of_the_schema(self) -> str:
        """Changes with anything that `prepare` would act on, so that a warm start can skip it."""
        code = Path(str(files("apps"))).resolve()
        inputs = [*code.glob("*/migrations/*.py"), *code.glob("agents/catalog/*")]
        inputs += [self._home.postgres / "PG_VERSION", Path(sys.prefix, "pyvenv.cfg")]
        stamps = [f"{path} {path.stat().st_mtime_ns}" for path in sorted(inputs) if path.exists()]
        return digest("\n".join([*stamps, self._state["settings"]["RENSEI_ENCRYPTION_KEY"]]))

    def _ours(self, role: str, *arguments: str, **options: Any) -> Service:
        argv = [sys.executable, "-I", "-m", "rensei.stack.roles", role, *arguments]
        places = {"RENSEI_HOME": str(self._home.path), "RENSEI_PROGRAMS": str(programs.prefix())}
        options |= {"cwd": "/", "env": {**os.environ, **places}}
        return Service(role, argv, self._home.logs / f"{role}.log", options)

    def _stop_our_own(self) -> None:
        self._save(ready=False)
        ours = [service for service in self._services if service.name not in _SERVERS]
        processes.stop(processes.find(service.identity) for service in ours)
        self._services = [service for service in self._services if service not in ours]

    def _watch(self, listener: socket.socket) -> None:
        while True:
            time.sleep(_WATCH_SECONDS)
            if self._rotation():
                self._stop_our_own()
                self._prepare(None)
                self._serve(listener)
            for service in self._services:
                if service.has_exited:
                    print(f"{service.name} stopped, and is starting again.", file=sys.stderr)
                    service.start()
                    self._save()
