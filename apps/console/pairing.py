"""Signing a phone in with a link that it reads from a screen."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.urls import reverse
from django.utils import timezone

from apps.core.errors import Invalid
from apps.orgs.access import Person
from apps.orgs.services import create_sign_in_link

LIFETIME = timedelta(minutes=5)


@dataclass(frozen=True)
class Pairing:
    url: str
    expires_at: datetime


def create_pairing(*, actor: Person) -> Pairing:
    """A link at the public address that signs this person in, once and soon."""
    if settings.RENSEI_PUBLIC_URL == settings.RENSEI_URL:
        raise Invalid(
            "no_public_url",
            f"A phone cannot reach {settings.RENSEI_URL}. Point a tunnel or a TLS proxy at it, "
            "then run `rensei down` and `rensei up --public-url https://HOST`.",
        )
    expires_at = timezone.now() + LIFETIME
    token = create_sign_in_link(actor=actor, lifetime=LIFETIME)
    return Pairing(settings.RENSEI_PUBLIC_URL + reverse("pairing-link", args=[token]), expires_at)
