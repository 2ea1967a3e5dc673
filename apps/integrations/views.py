from uuid import UUID

from django.http import HttpRequest, HttpResponse


def hook(request: HttpRequest, connection_id: UUID) -> HttpResponse:
    raise NotImplementedError
