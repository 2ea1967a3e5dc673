from uuid import UUID

from django.db import OperationalError
from django.http import HttpRequest, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from apps.core.errors import DatabaseAway, Problem
from apps.workflows.triggers import webhooks


@csrf_exempt
@require_POST
def trigger_hook(request: HttpRequest, trigger_id: UUID) -> JsonResponse:
    try:
        firing = webhooks.receive(trigger_id, request.headers, request.body)
    except OperationalError:
        return _refusal(DatabaseAway())
    except Problem as problem:
        return _refusal(problem)
    return JsonResponse({"firing": firing.id}, status=202)


def _refusal(problem: Problem) -> JsonResponse:
    headers = {"Retry-After": "60"} if problem.status in (429, 503) else {}
    return JsonResponse(problem.as_json(), status=problem.status, headers=headers)
