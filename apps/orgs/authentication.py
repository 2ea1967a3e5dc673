from django.http import HttpRequest
from rest_framework import authentication, exceptions
from rest_framework.request import Request

from apps.orgs.access import Person
from apps.orgs.models import User
from apps.orgs.selectors import person_with_key


def bearer_token(request: HttpRequest | Request) -> str:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


class ApiKeyAuthentication(authentication.BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[User, Person] | None:
        if not (token := bearer_token(request)):
            return None
        if (person := person_with_key(token)) is None:
            raise exceptions.AuthenticationFailed(
                "That API key is unknown or revoked. Make one with `rensei keys create NAME`."
            )
        return person.user, person

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"
