from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.console.pairing import create_pairing
from apps.orgs.rest import OrgViewSet


class PairingSerializer(serializers.Serializer):
    url = serializers.URLField(read_only=True)
    expires_at = serializers.DateTimeField(read_only=True)


class PairingViewSet(OrgViewSet):
    serializer_class = PairingSerializer
    needs_enrolment = False

    @extend_schema(request=None)
    def create(self, request: Request) -> Response:
        """A link at the public address that signs the caller's phone in, once, within 5 minutes."""
        return Response(PairingSerializer(create_pairing(actor=self.person)).data, 201)
