from uuid import UUID

from django.http import HttpRequest, JsonResponse
from django.views.decorators.cache import cache_control
from django.views.decorators.http import require_safe

from apps.audit.selectors import jwk_set
from apps.core.errors import NotFound
from apps.core.tenancy import tenant


@require_safe
@cache_control(no_cache=True)  # A stale set would not say that a key is retired.
def published_keys(request: HttpRequest, org_id: UUID) -> JsonResponse:
    """For a reviewer with no account, who finds the org's id in any entry."""
    with tenant(org_id):
        key_set = jwk_set()
    if not key_set["keys"]:
        return JsonResponse(NotFound("org").as_json(), status=404)
    return JsonResponse(key_set, content_type="application/jwk-set+json")
