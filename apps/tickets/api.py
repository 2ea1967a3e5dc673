from rest_framework import serializers

from apps.orgs.rest import ConfigurationViewSet, OwnedSerializer, ReadViewSet
from apps.tickets import selectors, services
from apps.tickets.models import Comment, Ticket, Tracker


class TrackerSerializer(OwnedSerializer):
    class Meta(OwnedSerializer.Meta):
        model = Tracker


class TrackerViewSet(ConfigurationViewSet):
    serializer_class = TrackerSerializer
    rows_for = selectors.trackers_for
    save_with = services.save_tracker


class CommentSerializer(serializers.ModelSerializer):
    class Meta:
        model = Comment
        fields = ["text", "created_at"]


class TicketSerializer(serializers.ModelSerializer):
    headline = serializers.CharField()

    class Meta:
        model = Ticket
        fields = ["id", "project", "tracker", "number", "headline", "status", "created_at"]
        fields += ["reference", "url", "priority", "labels", "blockers", "parent"]


class TicketDetailSerializer(TicketSerializer):
    comments = CommentSerializer(many=True)
    children = TicketSerializer(many=True)

    class Meta(TicketSerializer.Meta):
        fields = [*TicketSerializer.Meta.fields, "title", "body", "comments", "children"]


class TicketViewSet(ReadViewSet):
    """Tickets are filed by starting a run, and sub-tickets by a run's `ticket.create`."""

    serializer_class = TicketSerializer
    detail_serializer_class = TicketDetailSerializer
    rows_for = selectors.tickets_for
