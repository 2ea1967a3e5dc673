"""Pages show what agents wrote. Should any of it ever pass as markup, it still cannot run."""

import secrets
from collections.abc import Callable
from functools import wraps
from typing import Any

from django.http import HttpRequest, HttpResponse

View = Callable[..., HttpResponse]

_HEADER = "Content-Security-Policy"
_POLICY = "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
# The admin's theme evaluates expressions in its markup, and styles itself inline.
_ADMIN_POLICY = (
    f"{_POLICY}; script-src 'self' 'unsafe-eval' 'unsafe-inline'; "
    "style-src 'self' 'unsafe-inline'; img-src 'self' data:"
)


def content_security_policy(respond: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        response = respond(request)
        in_admin = request.path.startswith("/admin/")
        response.setdefault(_HEADER, _ADMIN_POLICY if in_admin else _POLICY)
        return response

    return middleware


def also_allowing(directives: str) -> Callable[[View], View]:
    """For a page whose library needs more. `{nonce}` stands for `request.nonce`."""

    def decorate(view: View) -> View:
        @wraps(view)
        def with_its_own_policy(request: HttpRequest, **arguments: Any) -> HttpResponse:
            request.nonce = nonce = secrets.token_urlsafe(16)  # type: ignore[attr-defined]
            response = view(request, **arguments)
            response[_HEADER] = f"{_POLICY}; {directives.format(nonce=nonce)}"
            return response

        return with_its_own_policy

    return decorate
