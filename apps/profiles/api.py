from rest_framework import serializers

from apps.orgs.rest import ConfigurationViewSet, Deletable, OwnedSerializer
from apps.profiles import selectors, services
from apps.profiles.models import Assignment, Budget, Profile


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


class BudgetSerializer(serializers.ModelSerializer):
    cost = serializers.CharField()
    cost_usd = serializers.DecimalField(14, 6, allow_null=True)
    unpriced_token_limit = serializers.IntegerField()

    class Meta:
        model = Budget
        fields = ["limit_usd", "unpriced_token_limit", "cost", "cost_usd", "tokens"]
