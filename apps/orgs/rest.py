"""What every REST endpoint shares: the caller, their tenant, and one shape of error."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

from django.core.exceptions import RequestDataTooBig
from django.db import OperationalError
from django.db.models import Model, QuerySet
from django.http import Http404, HttpRequest, HttpResponseBase, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework import exceptions, mixins, serializers, viewsets
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import exception_handler

from apps.core.errors import DatabaseAway, NotFound, Problem, Refusal
from apps.core.tenancy import current_org_id, tenant
from apps.core.unit import record_refusal
from apps.orgs.access import Person
from apps.orgs.authentication import ApiKeyAuthentication
from apps.orgs.proofs import require_enrolled
from apps.orgs.scopes import require_route


class ApiKeyScheme(OpenApiAuthenticationExtension):
    target_class = ApiKeyAuthentication
    name = "ApiKey"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


def _findings(detail: Any, path: str = "") -> Iterator[str]:
    if isinstance(detail, dict):
        for name, inner in detail.items():
            own = "" if name in ("non_field_errors", "detail") else str(name)
            yield from _findings(inner, ".".join(filter(None, [path, own])))
    elif isinstance(detail, list):
        for inner in detail:
            yield from _findings(inner, path)
    else:
        yield f"{path}: {detail}" if path else str(detail)


def render_error(error: Exception, context: dict[str, Any]) -> Response | None:
    """Every error is `{"code": ..., "message": ...}`."""
    match error:
        case Http404():
            return render_error(NotFound("record"), context)
        case Problem():
            return Response(error.as_json(), error.status, headers=error.headers)
        case RequestDataTooBig() | RecursionError():
            message = "The request is too large or too deeply nested. The limit is 32 MiB."
            return Response({"code": "too_large", "message": message}, 413)
        case OperationalError():
            return render_error(DatabaseAway(), context)
        case exceptions.APIException() if response := exception_handler(error, context):
            message = " ".join(_findings(error.detail))
            response.data = {"code": error.default_code, "message": message}
            return response
    return None


@csrf_exempt
def no_such_route(request: HttpRequest) -> JsonResponse:
    message = "There is no such route. Each ends with a slash, and /openapi.json lists them."
    return JsonResponse({"code": "not_found", "message": message}, status=404)


class OrgViewSet(viewsets.GenericViewSet):
    """Handles a request, from its checks to its serialised reply, inside the caller's org."""

    person: Person
    rows_for: Callable[..., QuerySet[Any]]
    """The selector of what the caller may see. Lists and details both go through it."""
    lookup_value_converter = "uuid"
    needs_enrolment = True
    """False for the way to the page on which a person enrols."""

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        with ExitStack() as self._scope:
            return super().dispatch(request, *args, **kwargs)

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        assert isinstance(request.auth, Person)
        self.person = request.auth
        self._scope.enter_context(tenant(self.person.membership.org_id))
        if (method := str(request.method).lower()) in self.http_method_names:
            is_read = method in ("get", "head") or self.action == "metadata"
            require_route(self.person, resource=self.basename, action=self.action, is_read=is_read)
        if self.needs_enrolment:
            require_enrolled(self.person.membership)

    def handle_exception(self, error: Exception) -> Response:
        """A service records its own refusals. This records those of a read."""
        if isinstance(error, Refusal) and current_org_id():
            record_refusal(self.person, f"{self.basename}.{self.action}", error)
        return super().handle_exception(error)

    def get_queryset(self) -> QuerySet[Any]:
        if getattr(self, "swagger_fake_view", False):
            serializer: Any = self.get_serializer_class()
            return serializer.Meta.model._default_manager.none()
        return type(self).rows_for(self.person)

    def parsed(self, shape: type[serializers.Serializer], data: Any = None) -> dict[str, Any]:
        serializer = shape(data=self.request.data if data is None else data)
        serializer.is_valid(raise_exception=True)
        return serializer.validated_data


class ReadViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, OrgViewSet):
    detail_serializer_class: type[serializers.Serializer] | None = None
    """For fields that are too large for a list."""
    query_serializer_class: type[serializers.Serializer] = serializers.Serializer
    """The filters of the list. Each field's source is a lookup."""

    def filter_queryset(self, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.filter(
            **self.parsed(self.query_serializer_class, self.request.query_params)
        )

    def get_serializer_class(self) -> Any:
        detailed = self.detail_serializer_class if self.action != "list" else None
        return detailed or self.serializer_class


class TextField(serializers.CharField):
    """Text as a person wrote it, whatever is in it. Its service makes it fit to store."""

    def __init__(self, **options: Any) -> None:
        super().__init__(allow_blank=True, trim_whitespace=False, **options)
        self.validators = []


class OwnedSerializer(serializers.ModelSerializer):
    """Every field of a row. Its org is the caller's, and its service checks what is unique."""

    org = serializers.UUIDField(source="org_id", read_only=True, allow_null=True)

    class Meta:
        fields = "__all__"

    def get_validators(self) -> list[Any]:
        return []

    def get_uniqueness_extra_kwargs(
        self, field_names: Any, declared_fields: Any, extra_kwargs: dict[str, Any]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        return extra_kwargs, {}


class ConfigurationViewSet(mixins.CreateModelMixin, mixins.UpdateModelMixin, ReadViewSet):
    """Builds the row from the request and leaves every rule to `save_with`."""

    save_with: Callable[..., Model]
    http_method_names = ["get", "post", "patch", "delete", "head", "options"]

    def perform_create(self, serializer: Any) -> None:
        serializer.instance = serializer.Meta.model()
        self.perform_update(serializer)

    def perform_update(self, serializer: Any) -> None:
        for name, value in serializer.validated_data.items():
            setattr(serializer.instance, name, value)
        type(self).save_with(serializer.instance, actor=self.person)


class RevisionViewSet(ConfigurationViewSet):
    """Rows that never change: each edit is posted as the next one."""

    http_method_names = ["get", "post", "head", "options"]


class Deletable(mixins.DestroyModelMixin):
    person: Person
    delete_with: Callable[..., None]

    def perform_destroy(self, instance: Model) -> None:
        type(self).delete_with(instance, actor=self.person)
