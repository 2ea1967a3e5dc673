"""What a load balancer, an orchestrator and Prometheus ask for."""

from collections.abc import Callable

import redis
from django.conf import settings
from django.db import Error, connection
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.crypto import constant_time_compare
from django.views.decorators.http import require_safe

View = Callable[[HttpRequest], HttpResponse]


def _database_answers() -> bool:
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1")
    except Error:
        return False
    return True


def _redis_answers() -> bool:
    try:
        with redis.Redis.from_url(settings.REDIS_URL, socket_timeout=2) as client:
            client.ping()
    except redis.RedisError:
        return False
    return True


def _report(**health: bool) -> JsonResponse:
    return JsonResponse(health, status=200 if all(health.values()) else 503)


def livez(request: HttpRequest) -> JsonResponse:
    """It asks no server, since starting this process again would bring none back."""
    return _report()


def readyz(request: HttpRequest) -> JsonResponse:
    """Rulings and model calls need no Redis, so its absence must not take a process away."""
    return _report(database=_database_answers())


def healthz(request: HttpRequest) -> JsonResponse:
    """200 when PostgreSQL and Redis both answer, 503 naming the one that does not."""
    return _report(database=_database_answers(), redis=_redis_answers())


@require_safe
def metrics(request: HttpRequest) -> HttpResponse:
    if not settings.RENSEI_METRICS_TOKEN:
        message = "Metrics are off. Set RENSEI_METRICS_TOKEN, and start Rensei again."
        return JsonResponse({"code": "not_found", "message": message}, status=404)
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not constant_time_compare(
        token, settings.RENSEI_METRICS_TOKEN
    ):
        refusal = {"code": "not_authenticated", "message": "Send the metrics token as a bearer."}
        return JsonResponse(refusal, status=401, headers={"WWW-Authenticate": "Bearer"})
    from apps.observability.metrics import exposition

    return HttpResponse(exposition(), content_type="text/plain; version=0.0.4; charset=utf-8")


PROBES: dict[str, View] = {f"/{view.__name__}": view for view in (livez, readyz, healthz, metrics)}


def answer_probes(respond: View) -> View:
    """The first middleware. A probe names a pod's address as its host, and speaks plain HTTP."""

    def middleware(request: HttpRequest) -> HttpResponse:
        return PROBES.get(request.path, respond)(request)

    return middleware
