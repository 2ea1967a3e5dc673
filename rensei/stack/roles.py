"""Our own processes: `python -I -m rensei.stack.roles prepare|web|worker|beat [ARGUMENT]`."""

import gc
import os
import signal
import socket
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import django
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import connections

from rensei.home import Home

if TYPE_CHECKING:
    from celery import Celery


def prepare() -> None:
    from rensei.stack.prepare import prepare

    prepare(Home.current())


def web(descriptor: str, *, drain_seconds: int = 2) -> None:
    import uvicorn
    from django.urls import get_resolver

    from apps.gateway import upstream
    from rensei.asgi import application

    class Server(uvicorn.Server):
        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            await super().shutdown(sockets)
            await upstream.close()

    _require_confined_role()
    get_resolver().check()  # Loads every view now, and not during the first request.
    gc.freeze()  # Or a full collection would walk all that, and stall a call.
    config = uvicorn.Config(
        application,
        lifespan="off",
        ws="websockets-sansio",
        ws_max_size=128 * 1024,
        ws_per_message_deflate=False,  # It would be done anew for each viewer.
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,  # It would let any caller on loopback choose its own address.
        timeout_graceful_shutdown=drain_seconds,
    )
    with suppress(KeyboardInterrupt):  # uvicorn raises it again once it has stopped.
        Server(config).run([socket.socket(fileno=int(descriptor))])


def worker(ready_file: str = "") -> None:
    from celery.signals import worker_ready
    from django.urls import reverse

    from apps.console.push.endpoints import guard
    from apps.integrations.email.smtp import configured_server
    from apps.runner.nursery import nursery
    from celery_app import app

    _require_confined_role()
    configured_server()  # A bad setting stops the start, and not the first mail.
    guard()
    nursery.open()
    reverse("runs")  # Loads every URL now, and not while the first run waits for its link.
    gc.freeze()
    if ready_file:
        worker_ready.connect(lambda **_: Path(ready_file).touch(), weak=False)
    _work(app, f"--concurrency={settings.RENSEI_WORKER_THREADS}")


def beat() -> None:
    """All that must be on time: the timetable, and a queue that no run's work ever enters."""
    from celery.beat import Scheduler, Service

    from celery_app import app

    class Patient(Scheduler):
        def adjust(self, n: float, drift: float = 0) -> float:
            """Celery's own wakes 10 ms before each task is due, and spins until it is."""
            return n

    def keep_time() -> None:
        try:
            Service(app, scheduler_cls=Patient).start()
        finally:  # The supervisor starts this process again, which it cannot do for a thread.
            os.kill(os.getpid(), signal.SIGTERM)

    _require_confined_role()
    threading.Thread(target=keep_time, daemon=True).start()
    _work(app, "--concurrency=4", f"--queues={settings.RENSEI_URGENT_QUEUE}")


def _work(app: "Celery", *options: str) -> None:
    alone = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    app.start(["--quiet", "worker", "--pool=threads", *options, *alone])


def _require_confined_role() -> None:
    from apps.core.isolation import require_confined_role

    require_confined_role()
    connections.close_all()


def load_django() -> None:
    os.environ |= {"DJANGO_SETTINGS_MODULE": "rensei.settings", "CELERY_SKIP_CHECKS": "1"}
    gc.disable()  # Nothing that is imported is garbage, and looking costs a fifth of the start.
    django.setup()
    gc.freeze()
    gc.enable()


def main(role: str, *arguments: str) -> None:
    load_django()
    roles = {"prepare": prepare, "web": web, "worker": worker, "beat": beat}
    try:
        roles[role](*arguments)  # type: ignore[operator]
    except ImproperlyConfigured as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(*sys.argv[1:])
