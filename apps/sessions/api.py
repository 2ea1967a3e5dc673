from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.core.pagination import InOrder, OldestFirst
from apps.orgs.rest import ReadViewSet, TextField
from apps.routing.api import DecisionSerializer
from apps.sessions import asks, selectors
from apps.sessions.authentication import AgentsKeepOut
from apps.sessions.models import Activity, Ask, Context, Ruling, Session
from apps.sessions.salvage import saved_work_of
from apps.swarm.models import Message
from apps.swarm.steering import steer_session
from apps.terminal import casts


class AgentsKeepOutScheme(OpenApiAuthenticationExtension):
    target_class = AgentsKeepOut
    name: Any = []

    def get_security_definition(self, auto_schema: Any) -> list[Any]:
        return []

    def get_security_requirement(self, auto_schema: Any) -> Any:
        return None


class SessionSerializer(serializers.ModelSerializer):
    card = serializers.CharField(allow_null=True)
    needs_attention = serializers.BooleanField()
    routing = DecisionSerializer(allow_null=True)

    class Meta:
        model = Session
        fields = [
            "id",
            "project",
            "parent",
            "depth",
            "state",
            "reason",
            "needs_attention",
            "screen",
            "card",
            "work_type",
            "attempt",
            "harness",
            "interactive",
            "ruled_on",
            "sandboxed",
            "model",
            "routing",
            "placement",
            "delivered_sha",
            "activity_digest",
            "created_at",
            "started_at",
            "ended_at",
        ]


class ContextSerializer(serializers.ModelSerializer):
    class Meta:
        model = Context
        fields = ["instructions", "prompt", "setup_command"]


class PlanStepSerializer(serializers.Serializer):
    description = serializers.CharField()
    inputs = serializers.ListField(child=serializers.CharField())
    outputs = serializers.ListField(child=serializers.CharField())


class ProgressSerializer(serializers.Serializer):
    phase = serializers.CharField()
    plan = PlanStepSerializer(many=True)
    failed_verifications = serializers.IntegerField()


class SessionDetailSerializer(SessionSerializer):
    progress = ProgressSerializer(allow_null=True)
    given = ContextSerializer(source="context")

    class Meta(SessionSerializer.Meta):
        fields = [
            *SessionSerializer.Meta.fields,
            "summary",
            "data",
            "output",
            "exit_code",
            "given",
            "progress",
        ]


class ActivitySerializer(serializers.ModelSerializer):
    class Meta:
        model = Activity
        fields = ["number", "kind", "text", "created_at"]


class RulingSerializer(serializers.ModelSerializer):
    class Meta:
        model = Ruling
        exclude = ["org", "session"]


class SteeringSerializer(serializers.ModelSerializer):
    text = TextField()

    class Meta:
        model = Message
        fields = ["id", "text", "created_at"]


class SessionViewSet(ReadViewSet):
    serializer_class = SessionSerializer
    detail_serializer_class = SessionDetailSerializer
    rows_for = selectors.sessions_for

    @extend_schema(responses=ActivitySerializer(many=True))
    @action(detail=True, pagination_class=InOrder)
    def activity(self, request: Request, pk: Any) -> Response:
        page = self.paginate_queryset(self.get_object().activity.all())
        return self.get_paginated_response(ActivitySerializer(page, many=True).data)

    @extend_schema(responses=RulingSerializer(many=True))
    @action(detail=True, pagination_class=OldestFirst)
    def rulings(self, request: Request, pk: Any) -> Response:
        page = self.paginate_queryset(self.get_object().rulings.all())
        return self.get_paginated_response(RulingSerializer(page, many=True).data)

    @extend_schema(responses={(200, casts.MEDIA_TYPE): str})
    @action(detail=True)
    def recording(self, request: Request, pk: Any) -> HttpResponse:
        """Its terminal, as asciicast v2."""
        return casts.cast_of(self.get_object())

    @extend_schema(responses={(200, "text/x-diff"): bytes})
    @action(detail=True, url_path="saved-work")
    def saved_work(self, request: Request, pk: Any) -> HttpResponse:
        """What it left undelivered, as a patch against the commit that it started from."""
        return HttpResponse(saved_work_of(self.get_object()), content_type="text/x-diff")

    @extend_schema(request=SteeringSerializer, responses={201: SteeringSerializer})
    @action(detail=True, methods=["post"])
    def steer(self, request: Request, pk: Any) -> Response:
        sent = steer_session(actor=self.person, session_id=pk, **self.parsed(SteeringSerializer))
        return Response(SteeringSerializer(sent).data, 201)


class AskSerializer(serializers.ModelSerializer):
    answered_by = serializers.CharField(source="answered_by.username", allow_null=True)
    is_open = serializers.BooleanField()

    class Meta:
        model = Ask
        exclude = ["org", "subject", "used_by"]


class AskQuerySerializer(serializers.Serializer):
    open = serializers.BooleanField(default=False, help_text="Only those that still wait.")


class AskNoteSerializer(serializers.Serializer):
    note = TextField(default="", help_text="With a denial, the agent is shown it.")


class AskViewSet(ReadViewSet):
    serializer_class = AskSerializer
    query_serializer_class = AskQuerySerializer
    rows_for = selectors.asks_for

    def filter_queryset(self, queryset: QuerySet[Any]) -> QuerySet[Any]:
        only_open = self.parsed(AskQuerySerializer, self.request.query_params)["open"]
        return queryset & selectors.open_asks() if only_open else queryset

    @extend_schema(request=AskNoteSerializer)
    @action(detail=True, methods=["post"])
    def allow(self, request: Request, pk: Any) -> Response:
        return self._answer(pk, allow=True)

    @extend_schema(request=AskNoteSerializer)
    @action(detail=True, methods=["post"])
    def deny(self, request: Request, pk: Any) -> Response:
        return self._answer(pk, allow=False)

    def _answer(self, pk: Any, *, allow: bool) -> Response:
        given = self.parsed(AskNoteSerializer)
        ask = asks.answer_ask(actor=self.person, ask_id=pk, allow=allow, **given)
        return Response(AskSerializer(ask).data)
