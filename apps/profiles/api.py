from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.orgs.rest import (
    ConfigurationViewSet,
    Deletable,
    OrgViewSet,
    OwnedSerializer,
    ReadViewSet,
)
from apps.profiles import pauses, selectors, services, tiers
from apps.profiles.arms import Arm
from apps.profiles.models import Assignment, Budget, Cap, Pause, Profile, Tier
from apps.profiles.presets import PRESETS


class EndpointSerializer(serializers.Serializer):
    wire = serializers.CharField()
    url = serializers.CharField()
    models = serializers.CharField(help_text="A regular expression. Empty for every model.")


class ProviderSerializer(serializers.Serializer):
    name = serializers.CharField()
    endpoints = EndpointSerializer(many=True)
    key_variables = serializers.ListField(child=serializers.CharField())
    harnesses = serializers.ListField(
        child=serializers.CharField(), help_text="The only ones that its terms allow, if any."
    )


class ProviderViewSet(OrgViewSet):
    serializer_class = ProviderSerializer
    pagination_class = None

    def list(self, request: Request) -> Response:
        """The catalog: the shipped providers, and those that an operator has added."""
        return Response(ProviderSerializer(selectors.providers_for(self.person), many=True).data)


class ProfileSerializer(OwnedSerializer):
    class Meta(OwnedSerializer.Meta):
        model = Profile


class ProfileViewSet(Deletable, ConfigurationViewSet):
    serializer_class = ProfileSerializer
    rows_for = selectors.profiles_for
    save_with = services.save_profile
    delete_with = services.delete_profile


class AssignmentSerializer(OwnedSerializer):
    class Meta(OwnedSerializer.Meta):
        model = Assignment


class AssignmentViewSet(Deletable, ConfigurationViewSet):
    serializer_class = AssignmentSerializer
    rows_for = selectors.assignments_for
    save_with = services.save_assignment
    delete_with = services.delete_assignment


class TierSerializer(OwnedSerializer):
    has_key = serializers.SerializerMethodField()

    class Meta(OwnedSerializer.Meta):
        model = Tier

    def get_has_key(self, tier: Tier) -> bool:
        access = selectors.access_for(Arm(profile=tier.profile))
        return access is not None and selectors.key_for(access) is not None


class TierPresetSerializer(serializers.Serializer):
    preset = serializers.ChoiceField(list(PRESETS))
    keys = serializers.DictField(
        child=serializers.CharField(), default=dict, help_text="API keys to store, by provider."
    )


class TierViewSet(Deletable, ConfigurationViewSet):
    serializer_class = TierSerializer
    rows_for = selectors.tiers_for
    save_with = tiers.save_tier
    delete_with = tiers.delete_tier

    @extend_schema(request=TierPresetSerializer, responses=TierSerializer(many=True))
    @action(detail=False, methods=["post"], pagination_class=None)
    def preset(self, request: Request) -> Response:
        """Point the three tiers at a preset's models."""
        applied = tiers.apply_preset(actor=self.person, **self.parsed(TierPresetSerializer))
        return Response(TierSerializer(applied, many=True).data)


class SpendSerializer(serializers.Serializer):
    cost = serializers.CharField()
    cost_usd = serializers.DecimalField(20, 6, allow_null=True)
    tokens = serializers.IntegerField()


class CapSerializer(OwnedSerializer):
    since = serializers.DateField(read_only=True, help_text="When this period began.")
    spend = SpendSerializer(read_only=True)

    class Meta(OwnedSerializer.Meta):
        model = Cap


class CapViewSet(Deletable, ConfigurationViewSet):
    serializer_class = CapSerializer
    rows_for = selectors.caps_for
    save_with = services.save_cap
    delete_with = services.delete_cap


class PauseSerializer(serializers.ModelSerializer):
    class Meta:
        model = Pause
        fields = ["id", "provider", "secret_name", "said", "created_at", "until"]


class PauseViewSet(Deletable, ReadViewSet):
    serializer_class = PauseSerializer
    rows_for = selectors.pauses_for
    delete_with = pauses.lift_pause


class BudgetSerializer(serializers.ModelSerializer):
    cost = serializers.CharField()
    cost_usd = serializers.DecimalField(14, 6, allow_null=True, source="spend.cost_usd")
    unpriced_token_limit = serializers.IntegerField()

    class Meta:
        model = Budget
        fields = ["limit_usd", "limit_tokens", "unpriced_token_limit", "cost", "cost_usd", "tokens"]
