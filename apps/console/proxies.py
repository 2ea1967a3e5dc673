"""A tunnel or a proxy may hide that a browser used the public address. This puts that back.

Django's `*_COOKIE_SECURE` settings hold for every request, and would end sign-in over loopback.
"""

from urllib.parse import urlsplit

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.http.request import split_domain_port

from apps.console.middleware import View

_LOOPBACK = ("127.0.0.1", "localhost")


def public_address(respond: View) -> View:
    public = urlsplit(settings.RENSEI_PUBLIC_URL)

    def middleware(request: HttpRequest) -> HttpResponse:
        if public.scheme == "https" and _came_through_the_proxy(request):
            request.META |= {"HTTP_HOST": public.netloc, "RENSEI_SCHEME": "https"}
        response = respond(request)
        if request.is_secure():
            for cookie in response.cookies.values():
                cookie["secure"] = True
        return response

    return middleware


def _came_through_the_proxy(request: HttpRequest) -> bool:
    host, public = request.get_host(), settings.RENSEI_PUBLIC_URL
    source = request.META.get("HTTP_ORIGIN") or request.META.get("HTTP_REFERER", "")
    return (
        request.is_secure()  # uvicorn has read X-Forwarded-Proto.
        or f"https://{host}" == public
        or split_domain_port(host)[0] not in _LOOPBACK
        # What is left when a proxy rewrites Host and adds nothing.
        or f"{source}/".startswith(f"{public}/")
        or request.path.startswith("/pair/")
    )
