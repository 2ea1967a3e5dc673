"""Our own processes: `python -I -m rensei.stack.roles prepare|web|worker|beat [ARGUMENT]`."""

import gc
import os
import socket
import sys
from contextlib import suppress
from pathlib import Path

import django
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import connections

from rensei.home import Home


def prepare() -> None:
    from rensei.stack.prepare import prepare

    prepare(Home.current())


def web(descriptor: str) -> None:
    import uvicorn
    from django.urls import get_resolver

    from rensei.asgi import application

    _require_confined_role()
    get_resolver().check()  # Loads every view now, and not during the first request.
    gc.freeze()  # Or a full collection would walk all that, and stall a call.
    config = uvicorn.Config(
        application,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=2,
    )
    with suppress(KeyboardInterrupt):  # uvicorn raises it again once it has stopped.
        uvicorn.Server(config).run([socket.socket(fileno=int(descriptor))])


def worker(ready_file: str) -> None:
    from celery.signals import worker_ready

    from celery_app import app

    _require_confined_role()
    worker_ready.connect(lambda **_: Path(ready_file).touch(), weak=False)
    threads = f"--concurrency={settings.RENSEI_WORKER_THREADS}"
    alone = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    app.start(["--quiet", "worker", "--pool=threads", threads, *alone])


def beat() -> None:
    from celery_app import app

    app.start(["--quiet", "beat", "--scheduler=celery.beat:Scheduler"])


def _require_confined_role() -> None:
    from apps.core.isolation import require_confined_role

    require_confined_role()
    connections.close_all()


def main(role: str, *arguments: str) -> None:
    os.environ |= {"DJANGO_SETTINGS_MODULE": "rensei.settings", "CELERY_SKIP_CHECKS": "1"}
    gc.disable()  # Nothing that is imported is garbage, and looking costs a fifth of the start.
    django.setup()
    gc.freeze()
    gc.enable()
    roles = {"prepare": prepare, "web": web, "worker": worker, "beat": beat}
    try:
        roles[role](*arguments)  # type: ignore[operator]
    except ImproperlyConfigured as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(*sys.argv[1:])
