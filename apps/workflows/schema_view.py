from functools import cache

from django.http import HttpRequest, JsonResponse
from django.views.decorators.http import require_safe

from apps.workflows.language.schema import workflow_schema

_schema = cache(workflow_schema)


@require_safe
def published_schema(request: HttpRequest) -> JsonResponse:
    """For editors, which cannot sign in, and some of which run on another origin."""
    return JsonResponse(_schema(), headers={"Access-Control-Allow-Origin": "*"})
