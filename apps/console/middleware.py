from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

_POLICY = "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
# The admin's theme evaluates expressions in its markup, and styles itself inline.
_ADMIN_POLICY = (
    f"{_POLICY}; script-src 'self' 'unsafe-eval' 'unsafe-inline'; "
    "style-src 'self' 'unsafe-inline'; img-src 'self' data:"
)


def content_security_policy(
    respond: Callable[[HttpRequest], HttpResponse],
) -> Callable[[HttpRequest], HttpResponse]:
    """Pages show what agents wrote. Should any of it ever pass as markup, it still cannot run."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = respond(request)
        in_admin = request.path.startswith("/admin/")
        response["Content-Security-Policy"] = _ADMIN_POLICY if in_admin else _POLICY
        return response

    return middleware
