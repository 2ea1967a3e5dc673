from uuid import UUID

from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.orgs.rest import ReadViewSet
from apps.projects.models import DEFAULT_ENVIRONMENT
from apps.projects.selectors import environment_named
from apps.workflows.api import SignalSerializer
from apps.workflows.models import DeployedTrigger, Firing, Signal
from apps.workflows.signals import send_signal
from apps.workflows.triggers import selectors, services


class FiringSerializer(serializers.ModelSerializer):
    outcome = serializers.CharField(help_text=f"One of: {', '.join(Firing.Outcome.values)}.")

    class Meta:
        model = Firing
        fields = ["id", "trigger", "created_at", "outcome", "reason", "run", "signal", "due_at"]


class FiringDetailSerializer(FiringSerializer):
    class Meta(FiringSerializer.Meta):
        fields = [*FiringSerializer.Meta.fields, "payload", "origin", "depth", "failures"]


class FiringQuerySerializer(serializers.Serializer):
    trigger = serializers.UUIDField(required=False)
    signal = serializers.UUIDField(required=False)
    run = serializers.UUIDField(required=False)
    outcome = serializers.CharField(required=False)


@extend_schema_view(list=extend_schema(parameters=[FiringQuerySerializer]))
class FiringViewSet(ReadViewSet):
    serializer_class = FiringSerializer
    detail_serializer_class = FiringDetailSerializer
    query_serializer_class = FiringQuerySerializer
    rows_for = selectors.firings_for

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def retry(self, request: Request, pk: UUID) -> Response:
        """Weigh a firing that has no run again, against what is deployed now."""
        firing = services.retry_firing(actor=self.person, firing=self.get_object())
        return Response(FiringDetailSerializer(firing).data)


class TriggerSerializer(serializers.ModelSerializer):
    project = serializers.CharField(source="deployment.environment.project.slug")
    environment = serializers.CharField(source="deployment.environment.name")
    workflow = serializers.CharField(source="deployment.workflow.name")
    url = serializers.CharField(help_text="Of a webhook.")
    last_firings = FiringSerializer(many=True)

    class Meta:
        model = DeployedTrigger
        exclude = ["org", "ciphertext"]


class TriggerQuerySerializer(serializers.Serializer):
    deployment = serializers.UUIDField(required=False)
    project = serializers.CharField(source="deployment__workflow__project__slug", required=False)
    environment = serializers.CharField(source="deployment__environment__name", required=False)
    workflow = serializers.CharField(source="deployment__workflow__name", required=False)
    name = serializers.CharField(required=False)


class WebhookSecretSerializer(serializers.Serializer):
    url = serializers.CharField()
    secret = serializers.CharField()


@extend_schema_view(list=extend_schema(parameters=[TriggerQuerySerializer]))
class TriggerViewSet(ReadViewSet):
    serializer_class = TriggerSerializer
    query_serializer_class = TriggerQuerySerializer
    rows_for = selectors.triggers_for

    @extend_schema(request=None, responses=WebhookSecretSerializer)
    @action(detail=True, methods=["post"])
    def secret(self, request: Request, pk: UUID) -> Response:
        """Show a webhook's secret. That goes on the audit chain."""
        trigger = self.get_object()
        secret = services.show_secret(actor=self.person, trigger=trigger)
        return Response({"url": trigger.url, "secret": secret})

    @extend_schema(request=None, responses=WebhookSecretSerializer)
    @action(detail=True, methods=["post"])
    def rotate(self, request: Request, pk: UUID) -> Response:
        """Give a webhook a new secret. The old one stops working at once."""
        trigger = self.get_object()
        secret = services.rotate_secret(actor=self.person, trigger=trigger)
        return Response({"url": trigger.url, "secret": secret})


class BroadcastSerializer(SignalSerializer):
    project = serializers.CharField(max_length=80, help_text="A project's slug.")
    environment = serializers.CharField(max_length=50, default=DEFAULT_ENVIRONMENT)


class SentSignalSerializer(serializers.ModelSerializer):
    class Meta:
        model = Signal
        exclude = ["org", "key"]


class SignalViewSet(ReadViewSet):
    serializer_class = SentSignalSerializer
    rows_for = selectors.signals_for

    @extend_schema(request=BroadcastSerializer, responses={201: SentSignalSerializer})
    def create(self, request: Request) -> Response:
        """Send a signal to an environment's triggers, and to the gates of its runs."""
        given = self.parsed(BroadcastSerializer)
        project, name = given.pop("project"), given.pop("environment")
        to = environment_named(self.person, project=project, name=name)
        sent = send_signal(actor=self.person, to=to, name=given.pop("type"), **given)
        return Response(SentSignalSerializer(sent).data, 201)
