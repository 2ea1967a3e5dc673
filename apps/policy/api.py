from dataclasses import asdict
from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.orgs.rest import OwnedSerializer, ReadViewSet, RevisionViewSet
from apps.policy import selectors, services
from apps.policy.layers import PRESETS
from apps.policy.models import Halt, PolicyRevision
from apps.sessions import halting, replay


class PolicyRevisionSerializer(OwnedSerializer):
    # Trimmed, its mistakes would be given the wrong lines.
    text = serializers.CharField(required=False, allow_blank=True, trim_whitespace=False)
    presets = serializers.ListField(
        child=serializers.CharField(),
        required=False,
        allow_null=True,
        max_length=100,
        help_text=f"Any of {', '.join(PRESETS)}. If left out, they stay as they are.",
    )

    class Meta(OwnedSerializer.Meta):
        model = PolicyRevision


class PolicyQuerySerializer(serializers.Serializer):
    project = serializers.SlugField(
        source="project__slug", required=False, help_text="Without it, the org's own."
    )


class PolicyDraftSerializer(PolicyRevisionSerializer):
    limit = serializers.IntegerField(
        min_value=1, max_value=replay.MAX_CALLS, default=replay.USUAL_CALLS
    )


class ReplayedCallSerializer(serializers.Serializer):
    action = serializers.CharField()
    target = serializers.CharField()
    before = serializers.CharField(help_text="allowed, asked or denied; empty if not judged.")
    after = serializers.CharField()
    rules = serializers.ListField(child=serializers.CharField())
    reason = serializers.CharField()
    times = serializers.IntegerField()
    session = serializers.UUIDField(help_text="The latest that made this call.")


class ReplaySerializer(serializers.Serializer):
    calls = serializers.IntegerField()
    changed = serializers.IntegerField()
    not_judged = serializers.IntegerField()
    has_more = serializers.BooleanField(help_text="Whether older calls were left out.")
    changes = ReplayedCallSerializer(many=True)
    doubts = ReplayedCallSerializer(many=True)


class PolicyViewSet(RevisionViewSet):
    serializer_class = PolicyRevisionSerializer
    query_serializer_class = PolicyQuerySerializer
    rows_for = selectors.revisions_for
    save_with = services.publish_policy

    def filter_queryset(self, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if self.action == "list" and not self.request.query_params.get("project"):
            return queryset.filter(project=None)
        return super().filter_queryset(queryset)

    @extend_schema(request=PolicyDraftSerializer, responses=ReplaySerializer)
    @action(detail=False, methods=["post"])
    def replay(self, request: Request) -> Response:
        """What a draft would change about recorded calls. Nothing is published."""
        given = self.parsed(PolicyDraftSerializer)
        limit = given.pop("limit")
        found = replay.replay_draft(PolicyRevision(**given), actor=self.person, limit=limit)
        return Response(ReplaySerializer(asdict(found)).data)


class HaltSerializer(serializers.ModelSerializer):
    by = serializers.CharField(source="by.username", read_only=True)
    lifted_by = serializers.CharField(source="lifted_by.username", read_only=True, allow_null=True)

    class Meta:
        model = Halt
        fields = ["id", "created_at", "reason", "by", "lifted_at", "lifted_by"]
        read_only_fields = ["lifted_at"]


class HaltViewSet(ReadViewSet):
    serializer_class = HaltSerializer
    rows_for = selectors.halts_for

    @extend_schema(responses={201: HaltSerializer})
    def create(self, request: Request) -> Response:
        """Stop every session of the org. If it is stopped already, this is that stop."""
        halt = halting.halt_org(actor=self.person, **self.parsed(HaltSerializer))
        return Response(HaltSerializer(halt).data, 201)

    @extend_schema(request=None)
    @action(detail=False, methods=["post"])
    def lift(self, request: Request) -> Response:
        return Response(HaltSerializer(halting.lift_halt(actor=self.person)).data)
