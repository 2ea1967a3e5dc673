"""A tunnel or a proxy may hide who called, and at which address. This puts that back.

Django's settings for https hold for every request. Runners, the command line and a browser on the
host itself use loopback, which has no https, and so are let off here.
"""

from ipaddress import ip_address
from urllib.parse import urlsplit

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.http.request import split_domain_port
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from apps.console.middleware import View

_LOOPBACK = ("127.0.0.1", "localhost")
_SCHEME, _ON_LOOPBACK = "RENSEI_SCHEME", "RENSEI_ON_LOOPBACK"


def behind_proxies(application: ASGIApp) -> ASGIApp:
    """Each of our proxies adds its caller to X-Forwarded-For. What comes before is hearsay."""

    async def forwarded(scope: Scope, receive: Receive, send: Send) -> None:
        headers, (peer, port) = Headers(scope=scope), scope.get("client") or ("", 0)
        if peer == "127.0.0.1" and headers.get("x-forwarded-proto", "").strip() in ("https", "wss"):
            scope["scheme"] = "wss" if scope["type"] == "websocket" else "https"
        scope["client"] = _forwarded_address(headers) or peer, port
        await application(scope, receive, send)

    return forwarded


def _forwarded_address(headers: Headers) -> str | None:
    if not (proxies := settings.RENSEI_TRUSTED_PROXIES):
        return None
    callers = ",".join(headers.getlist("x-forwarded-for")).split(",")
    try:
        return str(ip_address(callers[-proxies].strip()))
    except (IndexError, ValueError):
        return None


def public_address(respond: View) -> View:
    public = urlsplit(settings.RENSEI_PUBLIC_URL)

    def middleware(request: HttpRequest) -> HttpResponse:
        if public.scheme != "https":
            return respond(request)
        if not _came_through_the_proxy(request):
            request.META |= {_SCHEME: "https", _ON_LOOPBACK: True}  # Or it would be redirected.
        elif not _is_known_to_be_plain(request):
            request.META |= {_SCHEME: "https", "HTTP_HOST": public.netloc}
        response = respond(request)
        for cookie in response.cookies.values():
            cookie["secure"] = request.is_secure()
        return response

    return middleware


def plain_on_loopback(respond: View) -> View:
    """Comes after Django's SecurityMiddleware, as `public_address` comes before it."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if request.META.pop(_ON_LOOPBACK, False):
            del request.META[_SCHEME]
        return respond(request)

    return middleware


def _is_known_to_be_plain(request: HttpRequest) -> bool:
    """Behind a tunnel that ends TLS, an inner proxy says http, and a redirect would loop."""
    said = request.headers.get("X-Forwarded-Proto")
    return settings.RENSEI_TRUSTED_PROXIES > 0 and said == "http"


def _came_through_the_proxy(request: HttpRequest) -> bool:
    host, public = request.get_host(), settings.RENSEI_PUBLIC_URL
    source = request.META.get("HTTP_ORIGIN") or request.META.get("HTTP_REFERER", "")
    return (
        request.is_secure()  # `behind_proxies` has read X-Forwarded-Proto.
        or f"https://{host}" == public
        or split_domain_port(host)[0] not in _LOOPBACK
        # What is left when a proxy rewrites Host and adds nothing.
        or f"{source}/".startswith(f"{public}/")
        or request.path.startswith("/pair/")
    )
