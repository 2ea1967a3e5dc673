from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.pagination import LimitOffsetPagination
from rest_framework.request import Request
from rest_framework.response import Response

from apps.orgs.rest import OrgViewSet
from apps.usage import selectors, sheets
from apps.usage.selectors import By, Report


class UsageQuerySerializer(serializers.Serializer):
    by = serializers.ChoiceField(By.choices, default=By.PROJECT)
    since = serializers.DateField(required=False, help_text="The first day, in UTC.")
    until = serializers.DateField(required=False, help_text="The last day, in UTC.")
    project = serializers.CharField(required=False, help_text="A project's slug.")


def _dollars(meaning: str) -> serializers.DecimalField:
    return serializers.DecimalField(20, 6, allow_null=True, help_text=meaning)


class UsageSerializer(serializers.Serializer):
    org = serializers.CharField(allow_null=True)
    project = serializers.CharField(allow_null=True)
    provider = serializers.CharField(allow_null=True)
    model = serializers.CharField(allow_null=True)
    tier = serializers.CharField(allow_null=True, help_text="Empty for calls on no tier.")
    ticket = serializers.IntegerField(allow_null=True, help_text="Its number in its project.")
    title = serializers.CharField(allow_null=True)
    calls = serializers.IntegerField()
    input_tokens = serializers.IntegerField(help_text="Cached ones included.")
    cached_tokens = serializers.IntegerField()
    output_tokens = serializers.IntegerField()
    unpriced_tokens = serializers.IntegerField()
    priced_usd = _dollars("The cost of the calls whose price is known.")
    cost_usd = _dollars("Null if any call's price is unknown.")
    merged_tickets = serializers.IntegerField()
    cost_per_merged_ticket_usd = _dollars("Null if the cost is unknown, or nothing merged.")


class Pages(LimitOffsetPagination):
    default_limit = 100


class WhateverIsAccepted(DefaultContentNegotiation):
    """The file is CSV and an error is JSON, though a client may name only the first."""

    def get_accept_list(self, request: Request) -> list[str]:
        return ["*/*"]


class UsageViewSet(OrgViewSet):
    serializer_class = UsageSerializer
    pagination_class = Pages
    content_negotiation_class = WhateverIsAccepted

    @extend_schema(parameters=[UsageQuerySerializer])
    def list(self, request: Request) -> Response:
        """Model usage in the caller's projects, the dearest first."""
        page = self.paginate_queryset(self._report().lines)
        return self.get_paginated_response(UsageSerializer(page, many=True).data)

    @extend_schema(
        parameters=[UsageQuerySerializer], responses={(200, "text/csv"): OpenApiTypes.STR}
    )
    @action(detail=False)
    def csv(self, request: Request) -> HttpResponse:
        return sheets.csv_file(self._report())

    def _report(self) -> Report:
        query = self.parsed(UsageQuerySerializer, self.request.query_params)
        return selectors.report(selectors.calls_for(self.person), **query)
