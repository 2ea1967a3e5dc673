from rest_framework import serializers

from apps.routing.models import Decision


class DecisionSerializer(serializers.ModelSerializer):
    class Meta:
        model = Decision
        fields = ["id", "work_type", "scope", "candidates", "chosen", "policy_hash"]
