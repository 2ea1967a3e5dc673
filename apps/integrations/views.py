"""Where webhooks arrive. The signature is checked and the event stored, and nothing more."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from apps.core.errors import Problem
from apps.core.tenancy import tenant
from apps.integrations import deliveries, selectors
from apps.integrations.contract import services


@csrf_exempt
@require_POST
def hook(request: HttpRequest, connection_id: UUID) -> HttpResponse:
    try:
        connection = selectors.connection_at(connection_id)
        service = services[connection.service]
        with tenant(connection.org_id):
            answer = service.handshake(connection, request.headers, request.body)
            if answer is None:
                deliveries.accept(connection, request.headers, request.body)
    except Problem as problem:
        return JsonResponse(problem.as_json(), status=problem.status)
    return answer or HttpResponse()
