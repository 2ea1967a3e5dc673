"""OpenID Connect's code flow with one org's provider, on allauth's client, state and PKCE.

allauth's own flow ends in tables that no org owns, sends no nonce, and takes an ID token on the
word of its connection. This one ends with claims whose signature and nonce are checked.
"""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Annotated, Any

import jwt
import pydantic
import requests
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.internal import jwtkit
from allauth.socialaccount.models import SocialApp
from allauth.socialaccount.providers.oauth2.client import OAuth2Error
from allauth.socialaccount.providers.openid_connect.provider import OpenIDConnectProvider
from allauth.socialaccount.providers.openid_connect.views import OpenIDConnectOAuth2Adapter
from django.conf import settings
from django.core.exceptions import PermissionDenied, ValidationError
from django.core.validators import validate_email
from django.http import HttpRequest
from django.urls import reverse
from django.utils.encoding import iri_to_uri

from apps.audit import secret_use
from apps.console.accounts.transport import guarded_session
from apps.core.actors import SYSTEM
from apps.core.errors import Problem
from apps.core.text import one_line
from apps.orgs.models import IdentityProvider

_ALGORITHMS = [f"{kind}{bits}" for kind in ("RS", "PS", "ES") for bits in (256, 384, 512)]
_CLOCK_SKEW_SECONDS = 60
# allauth reads a provider's documents without checking their shape.
_MALFORMED = (LookupError, TypeError, ValueError, AttributeError, RecursionError)


class Claims(pydantic.BaseModel):
    sub: Annotated[str, pydantic.Field(pattern=r"^[ -~]{1,255}$")]
    preferred_username: str | None = None
    email: str | None = None
    email_verified: Any = False

    @property
    def verified_email(self) -> str:
        with suppress(ValidationError):
            validate_email(self.email)
            if self.email and self.email_verified is True:
                return self.email
        return ""


class SocialAdapter(DefaultSocialAccountAdapter):
    def get_requests_session(self) -> requests.Session:
        return guarded_session(self.request.identity_provider)


class RelyingParty(OpenIDConnectOAuth2Adapter):
    def __init__(self, request: HttpRequest, provider: IdentityProvider) -> None:
        super().__init__(request, str(provider.id))
        request.identity_provider = self.row = provider  # type: ignore[attr-defined]
        options = {"server_url": provider.issuer.rstrip("/"), "oauth_pkce_enabled": True}
        self.app = SocialApp(
            provider_id=self.provider_id, client_id=provider.client_id, settings=options
        )

    def get_provider(self) -> OpenIDConnectProvider:
        provider = OpenIDConnectProvider(self.request, app=self.app)
        provider.get_oauth2_adapter = lambda request: self
        return provider

    def get_callback_url(self, request: HttpRequest, app: SocialApp) -> str:
        return settings.RENSEI_PUBLIC_URL + reverse("sso-callback", args=[self.row.org.slug])

    def begin(self, *, onward: str, purpose: dict[str, str]) -> str:
        """Where the browser is to go."""
        nonce = secrets.token_urlsafe(32)
        with self._explained("its configuration cannot be read"):
            if self.openid_config["issuer"] != self.row.issuer:
                raise self._failure("its configuration names another issuer")
            if not self.authorize_url.startswith(("https://", "http://")):
                raise self._failure("its authorization endpoint is no web address")
            response = self.get_provider().redirect(
                self.request, "login", onward, purpose, auth_params={"nonce": nonce}, nonce=nonce
            )
        return iri_to_uri(response.url)

    def finish(self) -> tuple[Claims, str, dict[str, str]]:
        """The claims, and what `begin` was given."""
        query = self.request.GET
        try:
            state = self.get_provider().unstash_redirect_state(self.request, query.get("state", ""))
        except PermissionDenied:
            again = f"Start again at {settings.RENSEI_PUBLIC_URL}."
            raise Problem(
                "stale", f"That sign-in is too old, or began elsewhere. {again}"
            ) from None
        if not query.get("code"):
            raise self._failure("it turned the sign-in down")
        name = f"identityprovider:{self.row.id}"
        secret_use.note_hourly(SYSTEM, name, purpose="sign_in", org_id=self.row.org_id)
        self.app.secret = self.row.reveal()
        with self._explained("it refused the code or the client secret"):
            client = self.get_client(self.request, self.app)
            tokens = client.get_access_token(query["code"], state["pkce_code_verifier"])
        with self._explained("its ID token is not valid"):
            claims = self._verified(tokens["id_token"], nonce=state["nonce"])
        return claims, state.get("next", ""), state["data"]

    def _verified(self, token: str, *, nonce: str) -> Claims:
        _, key = jwtkit.fetch_key(token, self.openid_config["jwks_uri"], jwtkit.lookup_kid_jwk)
        claims = jwt.decode(
            token,
            key,
            algorithms=_ALGORITHMS,
            issuer=self.row.issuer,
            audience=self.row.client_id,
            leeway=_CLOCK_SKEW_SECONDS,
            options={"require": ["exp", "iat", "nonce"]},
        )
        if claims["nonce"] != nonce or claims.get("azp", self.row.client_id) != self.row.client_id:
            raise jwt.InvalidTokenError("It is for another sign-in.")
        return Claims.model_validate(claims)

    def _failure(self, cause: str) -> Problem:
        advice = "Try again, or ask an owner of the org to check its identity provider."
        return Problem("sso_failed", f"{self.row} did not sign you in: {cause}. {advice}")

    @contextmanager
    def _explained(self, cause: str) -> Iterator[None]:
        """A visitor is not shown what the provider said, which may repeat the secret."""
        try:
            yield
        except jwt.PyJWTError as error:
            raise self._failure(f"{cause} ({one_line(str(error)).rstrip('.')})") from None
        except (OAuth2Error, requests.RequestException, *_MALFORMED):
            raise self._failure(cause) from None
