from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from apps.policy.layers import SCHEMA


@require_safe
def cedar_schema(request: HttpRequest) -> HttpResponse:
    """For editors and Cedar's own tools, which cannot sign in."""
    headers = {"Access-Control-Allow-Origin": "*"}
    return HttpResponse(SCHEMA, content_type="text/plain; charset=utf-8", headers=headers)
