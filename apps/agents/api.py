from rest_framework import serializers

from apps.agents import selectors, services
from apps.agents.models import AgentCard
from apps.orgs.rest import OwnedSerializer, RevisionViewSet


class AgentCardSerializer(OwnedSerializer):
    all_tools = serializers.ListField(child=serializers.CharField(), read_only=True)

    class Meta(OwnedSerializer.Meta):
        model = AgentCard


class AgentCardViewSet(RevisionViewSet):
    serializer_class = AgentCardSerializer
    rows_for = selectors.cards_for
    save_with = services.publish_card
