from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.audit import checkpoints, selectors, services
from apps.audit.models import Checkpoint, SigningKey
from apps.orgs.access import require_org_admin
from apps.orgs.rest import OrgViewSet
from apps.verification.entries import to_base64
from apps.workflows.trails import search_for


class CountField(serializers.IntegerField):
    def __init__(self, **options: Any) -> None:
        super().__init__(min_value=1, max_value=2**53, **options)


class SegmentQuerySerializer(serializers.Serializer):
    after = serializers.IntegerField(min_value=0, max_value=2**53, default=0)
    limit = serializers.IntegerField(min_value=1, max_value=5000, default=1000)
    type = serializers.CharField(required=False, help_text="A type, or a family such as `ruling`.")
    actor = serializers.CharField(required=False, help_text="As entries name it: `user:ID`.")
    run = serializers.UUIDField(required=False)
    session = serializers.UUIDField(required=False)
    since = serializers.DateField(required=False, help_text="The first day, in UTC.")
    until = serializers.DateField(required=False, help_text="The last day, in UTC.")


class SegmentSerializer(serializers.Serializer):
    entries = serializers.ListField(child=serializers.DictField())


class KeySetSerializer(serializers.Serializer):
    org = serializers.UUIDField()
    keys = serializers.ListField(child=serializers.DictField())


class SigningKeySerializer(serializers.ModelSerializer):
    class Meta:
        model = SigningKey
        fields = read_only_fields = ["key_id", "first_seq"]


class CheckpointSerializer(serializers.ModelSerializer):
    class Meta:
        model = Checkpoint
        fields = read_only_fields = ["size", "note", "created_at"]


class InclusionQuerySerializer(serializers.Serializer):
    seq = CountField()
    size = CountField(help_text="Of the checkpoint.")


class InclusionProofSerializer(InclusionQuerySerializer):
    hashes = serializers.ListField(child=serializers.CharField())


class ConsistencyQuerySerializer(serializers.Serializer):
    old_size = CountField(help_text="Of the earlier checkpoint.")
    size = CountField(help_text="Of the later checkpoint.")


class ConsistencyProofSerializer(ConsistencyQuerySerializer):
    hashes = serializers.ListField(child=serializers.CharField())


class AuditViewSet(OrgViewSet):
    @extend_schema(parameters=[SegmentQuerySerializer], responses=SegmentSerializer)
    @action(detail=False)
    def entries(self, request: Request) -> Response:
        """The org's chain, in order, after a sequence number. Any filter but dates leaves gaps."""
        require_org_admin(self.person, "export the audit chain")
        query = self.parsed(SegmentQuerySerializer, request.query_params)
        after, limit = query.pop("after"), query.pop("limit")
        found = search_for(**query).entries().filter(seq__gt=after)[:limit]
        return Response({"entries": [entry.as_exported() for entry in found]})

    @extend_schema(responses=KeySetSerializer)
    @action(detail=False)
    def keys(self, request: Request) -> Response:
        """The org's public signing keys, as a JWK set."""
        return Response(selectors.jwk_set())

    @extend_schema(request=None, responses=SigningKeySerializer)
    @action(detail=False, methods=["post"])
    def rotate(self, request: Request) -> Response:
        """Retire the signing key. Its last entry names the new one."""
        return Response(SigningKeySerializer(services.rotate_signing_key(actor=self.person)).data)

    @extend_schema(responses=CheckpointSerializer)
    @action(detail=False)
    def checkpoint(self, request: Request) -> Response:
        """A signed checkpoint of the chain as it is now."""
        require_org_admin(self.person, "take a checkpoint")
        return Response(CheckpointSerializer(checkpoints.make_checkpoint()).data)

    @extend_schema(parameters=[InclusionQuerySerializer], responses=InclusionProofSerializer)
    @action(detail=False)
    def inclusion(self, request: Request) -> Response:
        """The proof that an entry is in a checkpoint."""
        require_org_admin(self.person, "ask for a proof")
        query = self.parsed(InclusionQuerySerializer, request.query_params)
        return Response(checkpoints.inclusion_proof(**query).as_json())

    @extend_schema(parameters=[ConsistencyQuerySerializer], responses=ConsistencyProofSerializer)
    @action(detail=False)
    def consistency(self, request: Request) -> Response:
        """The proof that a later checkpoint begins with an earlier one."""
        require_org_admin(self.person, "ask for a proof")
        query = self.parsed(ConsistencyQuerySerializer, request.query_params)
        return Response(
            query | {"hashes": [*map(to_base64, checkpoints.consistency_proof(**query))]}
        )
