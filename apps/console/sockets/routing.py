from typing import Any
from urllib.parse import urlsplit

from channels.routing import URLRouter
from channels.security.websocket import OriginValidator, WebsocketDenier
from channels.sessions import CookieMiddleware
from django.conf import settings
from django.urls import path, re_path

from apps.console.sockets.terminal import TerminalConsumer

# A browser sends our cookie from any page, and another port of this host is another site.
_OUR_ORIGINS = [
    settings.RENSEI_PUBLIC_URL,
    settings.RENSEI_URL,
    f"http://localhost:{urlsplit(settings.RENSEI_URL).port}",
]
_terminal: Any = TerminalConsumer.as_asgi()
_no_such_socket: Any = WebsocketDenier.as_asgi()
_ROUTES: list[Any] = [
    path("sessions/<uuid:session_id>/terminal", _terminal),
    re_path("", _no_such_socket),
]

application: Any = OriginValidator(CookieMiddleware(URLRouter(_ROUTES)), _OUR_ORIGINS)
