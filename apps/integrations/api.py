from typing import Any
from uuid import UUID

from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.integrations import connections, deliveries, people, selectors, services, unbinding
from apps.integrations.contract import services as catalog
from apps.integrations.models import Binding, Connection, Delivery, Identity, Phase, Source
from apps.orgs.rest import ConfigurationViewSet, Deletable, OrgViewSet, OwnedSerializer, ReadViewSet
from apps.workflows.api import OrderSerializer
from apps.workflows.intake import Order

_SET_UP_BY_A_BINDING = [
    "project",
    "environment",
    "setup_command",
    "test_command",
    "toolchain",
    "model",
    "harness",
    "agent_command",
    "workflow",
    "deployed",
]


def _texts() -> serializers.ListField:
    return serializers.ListField(child=serializers.CharField())


def _rule() -> serializers.ListField:
    name = serializers.CharField(max_length=255)
    return serializers.ListField(child=name, required=False, max_length=100)


class FieldSerializer(serializers.Serializer):
    name = serializers.CharField()
    help = serializers.CharField()
    variable = serializers.CharField()
    secret = serializers.BooleanField()


class ServiceSerializer(serializers.Serializer):
    name = serializers.CharField()
    title = serializers.CharField()
    default_url = serializers.CharField()
    place_noun = serializers.CharField()
    hook_advice = serializers.CharField()
    credential = FieldSerializer(many=True, source="fields")
    handle_advice = serializers.CharField(help_text="Empty if nobody is mapped there.")


class ServiceViewSet(OrgViewSet):
    serializer_class = ServiceSerializer
    pagination_class = None

    def list(self, request: Request) -> Response:
        """The services that can be connected, and the parts of each one's credential."""
        return Response(ServiceSerializer([catalog[name] for name in catalog], many=True).data)


class ConnectionSerializer(OwnedSerializer):
    status = serializers.CharField(help_text="One of ok, broken, paused and not_installed.")
    hook_url = serializers.CharField()
    install_url = serializers.SerializerMethodField(help_text="Where to grant access, if need be.")

    class Meta:
        model = Connection
        exclude = ["ciphertext"]

    def get_install_url(self, connection: Connection) -> str:
        return catalog[connection.service].install_url(connection)


class ConnectSerializer(serializers.Serializer):
    service = serializers.CharField(max_length=50)
    name = serializers.SlugField(required=False, max_length=50)
    url = serializers.CharField(required=False, allow_blank=True, max_length=300)
    credentials = serializers.DictField(child=serializers.CharField(allow_blank=True), default=dict)


class ConnectedSerializer(ConnectionSerializer):
    webhook_secret = serializers.CharField(read_only=True, help_text="If one was made just now.")


class PlaceSerializer(serializers.Serializer):
    key = serializers.CharField()
    name = serializers.CharField()
    alias = serializers.CharField()


class WishSerializer(serializers.Serializer):
    place = serializers.CharField(max_length=300)
    as_repository = serializers.BooleanField(required=False)
    as_source = serializers.BooleanField(required=False)
    label = serializers.CharField(required=False, max_length=100)  # type: ignore[assignment]
    statuses = serializers.DictField(
        child=serializers.CharField(allow_blank=True, max_length=255),
        required=False,
        help_text=f"For any of: {', '.join(Phase.values)}.",
    )
    labels = _rule()
    components = _rule()
    budget_usd = serializers.DecimalField(14, 6, required=False)
    concurrency = serializers.IntegerField(required=False, min_value=0, max_value=10_000)

    def get_fields(self) -> dict[str, serializers.Field]:
        of_an_order = OrderSerializer().get_fields()
        return super().get_fields() | {name: of_an_order[name] for name in _SET_UP_BY_A_BINDING}

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        given = {name: attrs.pop(name) for name in _SET_UP_BY_A_BINDING if name in attrs}
        return attrs | {"order": Order(title="", **given)}


class SourceSerializer(OwnedSerializer):
    class Meta(OwnedSerializer.Meta):
        model = Source
        read_only_fields = ["connection", "key", "name"]


class BindingSerializer(OwnedSerializer):
    class Meta(OwnedSerializer.Meta):
        model = Binding
        read_only_fields = ["source", "environment", "bound_by"]


class BoundSerializer(serializers.Serializer):
    place = PlaceSerializer()
    project = serializers.CharField(source="environment.project.slug")
    environment = serializers.CharField(source="environment.name")
    concurrency = serializers.IntegerField(
        source="environment.project.concurrency", allow_null=True
    )
    binding = BindingSerializer(allow_null=True)
    obstacles = _texts()
    warnings = _texts()


class UnbindingSerializer(serializers.Serializer):
    place = serializers.CharField(max_length=300)
    project = serializers.CharField(required=False, max_length=80)
    environment = serializers.CharField(required=False, max_length=50)
    as_repository = serializers.BooleanField(required=False)
    as_source = serializers.BooleanField(required=False)


class UnboundSerializer(serializers.Serializer):
    place = PlaceSerializer()
    project = serializers.CharField(source="environment.project.slug")
    environment = serializers.CharField(source="environment.name")
    as_repository = serializers.BooleanField()
    as_source = serializers.BooleanField()
    warnings = _texts()


class HandleSerializer(serializers.Serializer):
    handle = serializers.CharField(max_length=200)


class MappingSerializer(HandleSerializer):
    member = serializers.CharField(required=False, help_text="A user name. By default, yours.")


class IdentitySerializer(OwnedSerializer):
    username = serializers.CharField(source="member.user.username")

    class Meta(OwnedSerializer.Meta):
        model = Identity


class ConnectionViewSet(Deletable, ReadViewSet):
    serializer_class = ConnectionSerializer
    rows_for = selectors.connections_for
    delete_with = connections.disconnect

    @extend_schema(request=ConnectSerializer, responses={201: ConnectedSerializer})
    def create(self, request: Request) -> Response:
        """Check a credential and keep it. With none, check the one that is kept."""
        made = connections.connect(actor=self.person, **self.parsed(ConnectSerializer))
        shown = ConnectionSerializer(made.connection).data
        return Response({**shown, "webhook_secret": made.webhook_secret}, 201)

    @extend_schema(responses=PlaceSerializer(many=True))
    @action(detail=True, pagination_class=None)
    def places(self, request: Request, pk: UUID) -> Response:
        """The teams, repositories, projects or channels that the credential sees."""
        connection = self.get_object()
        connections.require_installed(connection)
        places = list(catalog[connection.service].places(connection))
        return Response(PlaceSerializer(places, many=True).data)

    @extend_schema(request=WishSerializer, responses=BoundSerializer)
    @action(detail=True, methods=["post"])
    def bind(self, request: Request, pk: UUID) -> Response:
        wish = services.Wish(**self.parsed(WishSerializer))
        bound = services.bind(self.get_object(), wish, actor=self.person)
        return Response(BoundSerializer(bound).data)

    @extend_schema(request=UnbindingSerializer, responses=UnboundSerializer)
    @action(detail=True, methods=["post"])
    def unbind(self, request: Request, pk: UUID) -> Response:
        """Part a place from one environment. Runs that are under way go on."""
        given = self.parsed(UnbindingSerializer)
        unbound = unbinding.unbind_place(self.get_object(), actor=self.person, **given)
        return Response(UnboundSerializer(unbound).data)

    @extend_schema(request=MappingSerializer, responses=IdentitySerializer)
    @action(detail=True, methods=["post"])
    def map(self, request: Request, pk: UUID) -> Response:
        given = self.parsed(MappingSerializer)
        identity = people.map_person(self.get_object(), actor=self.person, **given)
        return Response(IdentitySerializer(identity).data)

    @extend_schema(request=HandleSerializer, responses={204: None})
    @action(detail=True, methods=["post"])
    def unmap(self, request: Request, pk: UUID) -> Response:
        """Stop an account from acting as a member."""
        given = self.parsed(HandleSerializer)
        people.unmap_handle(self.get_object(), actor=self.person, **given)
        return Response(status=204)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def poll(self, request: Request, pk: UUID) -> Response:
        """Ask the service what has changed, without waiting for the timer."""
        connections.poll_now(self.get_object(), actor=self.person)
        return Response(ConnectionSerializer(self.get_object()).data)


class _MadeByBinding(ConfigurationViewSet):
    http_method_names = ["get", "patch", "delete", "head", "options"]


class SourceViewSet(_MadeByBinding):
    serializer_class = SourceSerializer
    rows_for = selectors.sources_for
    save_with = services.save_source


class BindingViewSet(Deletable, _MadeByBinding):
    serializer_class = BindingSerializer
    rows_for = selectors.bindings_for
    save_with = services.save_binding
    delete_with = unbinding.unbind


class IdentityViewSet(Deletable, ReadViewSet):
    serializer_class = IdentitySerializer
    rows_for = selectors.identities_for
    delete_with = people.unmap_person


class DeliverySerializer(OwnedSerializer):
    class Meta:
        model = Delivery
        fields = ["id", "org", "connection", "event", "created_at", "due_at", "outcome", "run"]


class DeliveryDetailSerializer(DeliverySerializer):
    payload = serializers.JSONField()

    class Meta(DeliverySerializer.Meta):
        fields = [*DeliverySerializer.Meta.fields, "payload"]


class DeliveryQuerySerializer(serializers.Serializer):
    connection = serializers.UUIDField(required=False)
    run = serializers.UUIDField(required=False)


@extend_schema_view(list=extend_schema(parameters=[DeliveryQuerySerializer]))
class DeliveryViewSet(ReadViewSet):
    serializer_class = DeliverySerializer
    detail_serializer_class = DeliveryDetailSerializer
    query_serializer_class = DeliveryQuerySerializer
    rows_for = selectors.deliveries_for

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def replay(self, request: Request, pk: UUID) -> Response:
        delivery = deliveries.replay(actor=self.person, delivery_id=pk)
        return Response(DeliveryDetailSerializer(delivery).data)
