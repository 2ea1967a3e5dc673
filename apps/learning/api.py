from dataclasses import asdict
from typing import get_args

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.learning.holdout import Verdict, comparison_for
from apps.memory.api import project_named
from apps.orgs.rest import OrgViewSet


class HoldoutQuery(serializers.Serializer):
    project = serializers.SlugField()


class HoldoutEstimate(serializers.Serializer):
    value = serializers.FloatField()
    low = serializers.FloatField()
    high = serializers.FloatField()


class HoldoutMeasure(serializers.Serializer):
    name = serializers.CharField()
    verdict = serializers.CharField(help_text=", ".join(get_args(Verdict)))
    with_memory = HoldoutEstimate(allow_null=True)
    without_memory = HoldoutEstimate(allow_null=True)
    difference = HoldoutEstimate(allow_null=True)


class Holdout(serializers.Serializer):
    percent = serializers.IntegerField()
    with_memory = serializers.IntegerField(help_text="Tickets whose runs have ended.")
    without_memory = serializers.IntegerField()
    unfinished = serializers.IntegerField()
    measures = HoldoutMeasure(many=True)


class MemoryViewSet(OrgViewSet):
    @extend_schema(parameters=[HoldoutQuery], responses=Holdout)
    @action(detail=False)
    def holdout(self, request: Request) -> Response:
        """A project's tickets with memory, beside those without it."""
        slug = self.parsed(HoldoutQuery, request.query_params)["project"]
        return Response(asdict(comparison_for(project_named(self.person, slug).id)))
