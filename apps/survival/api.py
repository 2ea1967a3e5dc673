from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers

from apps.orgs.rest import OwnedSerializer, ReadViewSet
from apps.survival import selectors
from apps.survival.models import DAYS, Scan, Share


class ShareSerializer(serializers.ModelSerializer):
    decision = serializers.UUIDField(source="session.routing_id", allow_null=True)
    arm_key = serializers.CharField(source="session.routing.arm_key", default="")

    class Meta:
        model = Share
        fields = ["session", "decision", "arm_key", "lines_total", "lines_surviving"]


class SurvivalScanSerializer(OwnedSerializer):
    shares = ShareSerializer(many=True, help_text="Lines that no session wrote are in none.")

    class Meta(OwnedSerializer.Meta):
        model = Scan


class SurvivalScanQuerySerializer(serializers.Serializer):
    project = serializers.UUIDField(required=False)
    run = serializers.UUIDField(required=False)
    day = serializers.ChoiceField(DAYS, required=False)
    status = serializers.ChoiceField(Scan.Status.choices, required=False)


@extend_schema_view(list=extend_schema(parameters=[SurvivalScanQuerySerializer]))
class SurvivalScanViewSet(ReadViewSet):
    """What is left of each merged run's change, 1, 7, 30 and 90 days on."""

    serializer_class = SurvivalScanSerializer
    query_serializer_class = SurvivalScanQuerySerializer
    rows_for = selectors.scans_for
