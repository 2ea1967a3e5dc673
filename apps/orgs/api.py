from typing import Any

from django.conf import settings
from django.urls import reverse
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.orgs import invitations, keys, selectors, services
from apps.orgs.models import ApiKey, Invitation, Member, Secret
from apps.orgs.rest import ConfigurationViewSet, Deletable, OrgViewSet, OwnedSerializer, ReadViewSet


class MemberSerializer(OwnedSerializer):
    username = serializers.CharField(source="user.username", read_only=True)
    is_operator = serializers.BooleanField(source="user.is_operator", read_only=True)

    class Meta:
        model = Member
        fields = ["id", "org", "username", "is_operator", "role", "is_active"]


class MemberViewSet(ConfigurationViewSet):
    """An org's members. People join by an invitation."""

    serializer_class = MemberSerializer
    http_method_names = ["get", "patch", "head", "options"]
    rows_for = selectors.members_for
    save_with = services.save_member

    @action(detail=False)
    def me(self, request: Request) -> Response:
        return Response(MemberSerializer(self.person.membership).data)


class InvitationSerializer(serializers.ModelSerializer):
    state = serializers.CharField(read_only=True)

    class Meta:
        model = Invitation
        fields = ["id", "name", "email", "role", "state", "expires_at", "mailed_at", "mail_problem"]


class NewInvitationSerializer(InvitationSerializer):
    url = serializers.URLField(read_only=True)

    class Meta(InvitationSerializer.Meta):
        fields = [*InvitationSerializer.Meta.fields, "url"]


class InvitationViewSet(ReadViewSet):
    serializer_class = InvitationSerializer
    rows_for = selectors.invitations_for

    @extend_schema(responses={201: NewInvitationSerializer})
    def create(self, request: Request) -> Response:
        """Invite someone. The link is shown this once, and whoever opens it can join."""
        made, token = invitations.invite(actor=self.person, **self.parsed(InvitationSerializer))
        url = settings.RENSEI_PUBLIC_URL + reverse("join", args=[token])
        return Response({**InvitationSerializer(made).data, "url": url}, 201)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def revoke(self, request: Request, pk: Any) -> Response:
        invitations.revoke_invitation(self.get_object(), actor=self.person)
        return Response(InvitationSerializer(self.get_object()).data)


class ApiKeySerializer(serializers.ModelSerializer):
    expires_in_seconds = serializers.IntegerField(
        required=False, write_only=True, help_text="By default it expires with the caller's key."
    )

    class Meta:
        model = ApiKey
        fields = [
            *("id", "name", "ends_with", "scopes", "expires_in_seconds"),
            *("created_at", "expires_at", "last_used_at", "revoked_at"),
        ]
        extra_kwargs = {"scopes": {"help_text": "By default those of the caller's key, if any."}}


class NewApiKeySerializer(ApiKeySerializer):
    key = serializers.CharField(read_only=True)

    class Meta(ApiKeySerializer.Meta):
        fields = [*ApiKeySerializer.Meta.fields, "key"]


class ApiKeyViewSet(ReadViewSet):
    serializer_class = ApiKeySerializer
    rows_for = selectors.api_keys_for

    @extend_schema(responses={201: NewApiKeySerializer})
    def create(self, request: Request) -> Response:
        """Make a key that acts as the caller, no wider than theirs. It is shown this once."""
        key, token = keys.create_api_key(actor=self.person, **self.parsed(ApiKeySerializer))
        return Response({**ApiKeySerializer(key).data, "key": token}, 201)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def revoke(self, request: Request, pk: Any) -> Response:
        key = keys.revoke_api_key(actor=self.person, key_id=pk)
        return Response(ApiKeySerializer(key).data)


class SecretSerializer(serializers.ModelSerializer):
    value = serializers.CharField(write_only=True, trim_whitespace=False)

    class Meta:
        model = Secret
        fields = ["id", "name", "value", "created_at"]


class SecretViewSet(Deletable, ReadViewSet):
    serializer_class = SecretSerializer
    rows_for = selectors.secrets_for
    delete_with = services.delete_secret

    def create(self, request: Request) -> Response:
        """Store a secret, or replace the one of that name. It cannot be read back."""
        secret = services.set_secret(actor=self.person, **self.parsed(SecretSerializer))
        return Response(SecretSerializer(secret).data, 201)


class SignInLinkSerializer(serializers.Serializer):
    url = serializers.URLField(read_only=True)


class SignInLinkViewSet(OrgViewSet):
    serializer_class = SignInLinkSerializer
    needs_enrolment = False

    @extend_schema(request=None)
    def create(self, request: Request) -> Response:
        """A link that signs the caller in to a browser, once."""
        token = services.create_sign_in_link(actor=self.person)
        path = reverse("sign-in-link", args=[token])
        return Response({"url": settings.RENSEI_BROWSER_URL + path}, 201)
