from django.http import HttpRequest
from rest_framework import authentication, exceptions
from rest_framework.request import Request

from apps.core import rates
from apps.orgs.access import Person
from apps.orgs.keys import note_use
from apps.orgs.models import User
from apps.orgs.selectors import api_key_with


def bearer_token(request: HttpRequest | Request) -> str:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


class ApiKeyAuthentication(authentication.BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[User, Person] | None:
        if not (token := bearer_token(request)):
            return None
        if (key := api_key_with(token)) is None:
            raise exceptions.AuthenticationFailed(
                "That API key is unknown or revoked. Make one with `rensei keys create NAME`."
            )
        if key.state == "expired":
            raise exceptions.AuthenticationFailed(
                f"That API key expired at {key.expires_at:%Y-%m-%d %H:%M} UTC. "
                "Make another with `rensei keys create NAME`, or in the admin."
            )
        rates.signed_in.count(key.id)
        note_use(key)
        return key.member.user, Person.holding(key)

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"
