from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.audit import selectors
from apps.orgs.access import require_org_admin
from apps.orgs.rest import OrgViewSet


class SegmentQuerySerializer(serializers.Serializer):
    after = serializers.IntegerField(min_value=0, max_value=2**53, default=0)
    limit = serializers.IntegerField(min_value=1, max_value=5000, default=1000)


class SegmentSerializer(serializers.Serializer):
    entries = serializers.ListField(child=serializers.DictField())


class KeySetSerializer(serializers.Serializer):
    keys = serializers.ListField(child=serializers.DictField())


class AuditViewSet(OrgViewSet):
    @extend_schema(parameters=[SegmentQuerySerializer], responses=SegmentSerializer)
    @action(detail=False)
    def entries(self, request: Request) -> Response:
        """The org's chain, in order, after a sequence number."""
        require_org_admin(self.person, "export the audit chain")
        query = self.parsed(SegmentQuerySerializer, request.query_params)
        return Response({"entries": selectors.entries_after(query["after"], limit=query["limit"])})

    @extend_schema(responses=KeySetSerializer)
    @action(detail=False)
    def keys(self, request: Request) -> Response:
        """The org's public signing keys, as a JWK set."""
        return Response(selectors.jwk_set())
