from typing import Any
from uuid import UUID

from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.core.errors import Invalid
from apps.core.pagination import OldestFirst
from apps.core.text import one_line
from apps.orgs.rest import ConfigurationViewSet, Deletable, OwnedSerializer, ReadViewSet
from apps.profiles.api import BudgetSerializer
from apps.swarm import keys, selectors
from apps.swarm.models import Agent, Evidence, Limiting, Message, SpawnKey, SpawnLimit


class StrictSerializer(serializers.Serializer):
    # A misspelt limit that was ignored would allow more than was meant.
    def to_internal_value(self, data: Any) -> Any:
        values = super().to_internal_value(data)
        if unknown := sorted(set(data) - set(self.fields)):
            known = ", ".join(name for name, field in self.fields.items() if not field.read_only)
            raise Invalid(
                "invalid", f"There is no field {one_line(unknown[0], 40)!r}. Use: {known}."
            )
        return values


class SpawnLimitSerializer(StrictSerializer, OwnedSerializer):
    class Meta(OwnedSerializer.Meta):
        model = SpawnLimit


class SpawnLimitViewSet(Deletable, ConfigurationViewSet):
    serializer_class = SpawnLimitSerializer
    rows_for = selectors.spawn_limits_for
    save_with = keys.save_spawn_limit
    delete_with = keys.delete_spawn_limit


class SpawnKeySerializer(serializers.ModelSerializer):
    handle = serializers.CharField(source="agent.handle")
    project = serializers.CharField(source="environment.project.slug")
    environment = serializers.CharField(source="environment.name")
    budget = BudgetSerializer()

    class Meta:
        model = SpawnKey
        fields = [
            *("id", "name", "handle", "ends_with", "project", "environment", "budget"),
            *Limiting.LIMITS,
            *("created_at", "expires_at", "revoked_at"),
        ]


class NewSpawnKeySerializer(SpawnKeySerializer):
    key = serializers.CharField(read_only=True)

    class Meta(SpawnKeySerializer.Meta):
        fields = [*SpawnKeySerializer.Meta.fields, "key"]


class KeyOrderSerializer(StrictSerializer, serializers.ModelSerializer):
    project = serializers.CharField(max_length=80, required=False, help_text="Its slug.")
    environment = serializers.CharField(max_length=50, required=False)
    expires_in_seconds = serializers.IntegerField(required=False)
    budget_usd = serializers.DecimalField(14, 6, required=False)
    budget_tokens = serializers.IntegerField(required=False)
    unsandboxed = serializers.BooleanField(required=False)

    class Meta:
        model = SpawnKey
        fields = [
            *("name", "project", "environment", "expires_in_seconds"),
            *("budget_usd", "budget_tokens", "unsandboxed"),
            *Limiting.LIMITS,
        ]


class SpawnKeyViewSet(ReadViewSet):
    serializer_class = SpawnKeySerializer
    rows_for = selectors.spawn_keys_for

    @extend_schema(request=KeyOrderSerializer, responses={201: NewSpawnKeySerializer})
    def create(self, request: Request) -> Response:
        """Make a key for a coordinator outside the platform. It is shown this once."""
        given = self.parsed(KeyOrderSerializer)
        limits = {name: given.pop(name) for name in Limiting.LIMITS if name in given}
        key, token = keys.create_spawn_key(keys.KeyOrder(**given, limits=limits), actor=self.person)
        return Response({**SpawnKeySerializer(key).data, "key": token}, 201)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def revoke(self, request: Request, pk: UUID) -> Response:
        return Response(
            SpawnKeySerializer(keys.revoke_spawn_key(actor=self.person, key_id=pk)).data
        )


class AgentSerializer(serializers.ModelSerializer):
    kind = serializers.CharField(help_text="`stage`, `child` or `outside`.")
    state = serializers.CharField()
    depth = serializers.IntegerField()
    card = serializers.CharField(source="session.card", allow_null=True)
    harness = serializers.CharField(source="session.harness", allow_null=True)
    model = serializers.CharField(source="session.model.model", allow_null=True)
    needs_attention = serializers.BooleanField(source="session.needs_attention", default=False)
    screen = serializers.CharField(source="session.screen", default="")

    class Meta:
        model = Agent
        fields = [
            *("id", "project", "handle", "kind", "parent", "depth", "session", "state", "reason"),
            *("card", "harness", "model", "needs_attention", "screen"),
            *("branch", "commit", "tests", "created_at", "ended_at"),
        ]


class AgentQuerySerializer(serializers.Serializer):
    run = serializers.UUIDField(source="budget__run", required=False)
    spawn_key = serializers.UUIDField(source="budget__spawn_key", required=False)
    handle = serializers.CharField(required=False)


@extend_schema_view(list=extend_schema(parameters=[AgentQuerySerializer]))
class AgentViewSet(ReadViewSet):
    serializer_class = AgentSerializer
    query_serializer_class = AgentQuerySerializer
    pagination_class = OldestFirst
    rows_for = selectors.agents_for


class MessageSerializer(serializers.ModelSerializer):
    sender: Any = serializers.CharField(source="author", help_text="A handle, or a person's name.")
    sender_is = serializers.CharField(source="voice", help_text="`person`, `parent` or `peer`.")
    recipient = serializers.CharField()
    evidence = serializers.ChoiceField(Evidence.values)
    task_state = serializers.CharField(source="task.state", allow_null=True)

    class Meta:
        model = Message
        fields = [
            *("id", "kind", "sender", "sender_is", "recipient", "number", "text", "facts"),
            *("task", "task_state", "evidence", "created_at", "nudged_at", "live_at"),
        ]


class MessageQuerySerializer(serializers.Serializer):
    run = serializers.UUIDField(source="recipient__budget__run", required=False)
    spawn_key = serializers.UUIDField(source="recipient__budget__spawn_key", required=False)
    recipient = serializers.CharField(source="recipient__handle", required=False)


@extend_schema_view(list=extend_schema(parameters=[MessageQuerySerializer]))
class MessageViewSet(ReadViewSet):
    """The rail: every message, with the evidence of its delivery."""

    serializer_class = MessageSerializer
    query_serializer_class = MessageQuerySerializer
    pagination_class = OldestFirst
    rows_for = selectors.messages_for
