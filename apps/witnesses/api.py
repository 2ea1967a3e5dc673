from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.orgs.rest import ConfigurationViewSet, Deletable, OwnedSerializer
from apps.witnesses import selectors, services
from apps.witnesses.models import CheckpointStore


class CheckpointStoreSerializer(OwnedSerializer):
    class Meta(OwnedSerializer.Meta):
        model = CheckpointStore


class CheckpointStoreViewSet(Deletable, ConfigurationViewSet):
    """Where the org's checkpoints are sent, and how the last attempt went."""

    serializer_class = CheckpointStoreSerializer
    rows_for = selectors.stores_for
    save_with = services.save_store
    delete_with = services.delete_store

    @extend_schema(request=None, responses={202: CheckpointStoreSerializer})
    @action(detail=True, methods=["post"])
    def send(self, request: Request, pk: str) -> Response:
        """Send within seconds, if the chain has grown, and not at the next interval."""
        store = services.send_soon(self.get_object(), actor=self.person)
        return Response(self.get_serializer(store).data, 202)
