"""Each role as the supervisor would run it, with the checks that the supervisor would make."""

import logging
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from django.core.exceptions import ImproperlyConfigured

from apps.core.errors import Problem
from rensei.serving import environment
from rensei.stack import health, roles

_DRAIN_SECONDS = 20

logger = logging.getLogger(__name__)


@contextmanager
def _django(*, is_preparing: bool = False) -> Iterator[None]:
    environment.reach_the_database(is_preparing=is_preparing)
    try:
        roles.load_django()
        logging.captureWarnings(True)
        yield
    except ImproperlyConfigured as error:
        raise Problem("bad_settings", str(error)) from None


def prepare(*, close_local_pools: bool) -> None:
    home = environment.check()
    health.require_redis(os.environ["REDIS_URL"])
    with _django(is_preparing=True):
        from rensei.serving import preparedness
        from rensei.stack.prepare import prepare

        prepare(home, close_local_pools=close_local_pools)
        preparedness.mark(home)
        logger.info("Prepared. The first owner's API key is in %s.", home.api_key)


def _once_prepared(role: str, serve: Callable[[], None]) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        home = environment.check()
        with _django():
            from rensei.serving import preparedness

            preparedness.wait(home)
            logger.info("Starting %s.", role)
            serve()


def web(*, before: Callable[[], None]) -> None:
    def serve() -> None:
        before()
        listener = environment.listener("127.0.0.1:8700")
        assert listener is not None
        drain = int(os.environ.get("RENSEI_DRAIN_SECONDS", _DRAIN_SECONDS))
        roles.web(str(listener.detach()), drain_seconds=drain)

    _once_prepared("web", serve)


def _with_probes(work: Callable[[], None]) -> None:
    from rensei.serving import probes

    if listener := environment.listener():
        probes.answer_on(listener)
    with open(os.devnull, "w") as nowhere:  # Celery writes its farewell there, past the log.
        os.dup2(nowhere.fileno(), sys.stdout.fileno())
    work()


def worker() -> None:
    _once_prepared("worker", lambda: _with_probes(roles.worker))


def beat() -> None:
    _once_prepared("beat", lambda: _with_probes(roles.beat))
