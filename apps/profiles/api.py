from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.orgs.rest import (
    ConfigurationViewSet,
    Deletable,
    OrgViewSet,
    OwnedSerializer,
    ReadViewSet,
)
from apps.profiles import pauses, selectors, services
from apps.profiles.models import Assignment, Budget, Cap, Pause, Profile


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
