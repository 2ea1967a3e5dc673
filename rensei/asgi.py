"""One port. What runners and agents call must stream or be quick, so it bypasses Django."""

import os

from django.core.asgi import get_asgi_application
from starlette.types import ASGIApp, Receive, Scope, Send

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "rensei.settings")
_django: ASGIApp = get_asgi_application()  # type: ignore[assignment]

import celery_app  # noqa: E402, F401 (events are sent through it)
from apps.console.proxies import behind_proxies  # noqa: E402
from apps.console.sockets.routing import application as sockets  # noqa: E402
from apps.console.throttling import limit_strangers  # noqa: E402
from apps.core.limits import limit_body  # noqa: E402
from apps.doors import asgi as doors  # noqa: E402
from apps.doors import coordinators, daemons  # noqa: E402
from apps.doors.a2a import asgi as a2a_doors  # noqa: E402
from apps.gateway import asgi as gateway  # noqa: E402
from apps.integrations.readings import MAX_PAYLOAD_BYTES  # noqa: E402
from apps.runner.protocol import MAX_BUNDLE_BYTES, MAX_REQUEST_BYTES, RUNNER_ROUTES  # noqa: E402
from apps.sessions import asgi as sessions  # noqa: E402
from apps.sessions import calls  # noqa: E402
from apps.terminal import asgi as terminals  # noqa: E402


async def _route(scope: Scope, receive: Receive, send: Send) -> None:
    if scope["type"] == "websocket":
        await sockets(scope, receive, send)
        return
    path, limit = scope["path"], MAX_REQUEST_BYTES
    if path.startswith(f"{gateway.ROUTE}/"):
        serve = gateway.application
    elif path.rstrip("/") in doors.ROUTES:
        serve = doors.application
    elif a2a_doors.serves(path):
        serve = a2a_doors.application
    elif path in coordinators.ROUTES:
        serve = coordinators.ROUTES[path]
    elif path in daemons.ROUTES:
        serve = daemons.ROUTES[path]
    elif path in terminals.ROUTES:
        serve = terminals.application
    elif path in calls.RULING_ROUTES:
        serve = sessions.rulings
    elif path in calls.ROUTES:
        serve = sessions.application
    else:
        serve = _django
        if path in (f"{RUNNER_ROUTES}/bundle", f"{RUNNER_ROUTES}/salvage"):
            limit = MAX_BUNDLE_BYTES
        elif path.startswith("/hooks/"):
            limit = MAX_PAYLOAD_BYTES
    await limit_body(serve, limit)(scope, receive, send)


application = behind_proxies(limit_strangers(_route))
