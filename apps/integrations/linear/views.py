from django.http import HttpRequest, HttpResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from apps.core.errors import Problem
from apps.integrations.linear import install


@require_GET
@never_cache
def callback(request: HttpRequest) -> HttpResponse:
    """Where Linear sends the workspace's admin, who need not have an account with us."""
    if not (code := request.GET.get("code")):
        return _page("Linear granted no access. Open the install link again to retry.", 400)
    try:
        connection = install.finish(state=request.GET.get("state", ""), code=code)
    except Problem as problem:
        return _page(problem.message, problem.status)
    return _page(f"Rensei is installed in {connection.workspace}. You can close this page.", 200)


def _page(text: str, status: int) -> HttpResponse:
    return HttpResponse(text, content_type="text/plain; charset=utf-8", status=status)
