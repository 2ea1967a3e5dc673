import re

from django.db.models import F, QuerySet

from apps.agents.models import AgentCard
from apps.core.errors import Invalid
from apps.orgs.access import Person
from apps.orgs.models import Secret
from apps.runner.redaction import SHORTEST_SECRET


def cards_for(person: Person) -> QuerySet[AgentCard]:
    """Every member sees the org's cards and the system's."""
    return AgentCard.objects.all()


def latest_cards() -> QuerySet[AgentCard]:
    """For each name, the card that it stands for."""
    ours_first = F("org").asc(nulls_last=True)
    return AgentCard.objects.order_by("name", ours_first, "-version").distinct("name")


def card_named(reference: str) -> AgentCard:
    """`name` for the latest version or `name@3` for one. An org's card hides the system's."""
    name, pinned, version = reference.partition("@")
    cards = AgentCard.objects.filter(name=name).order_by(F("org").asc(nulls_last=True), "-version")
    if pinned:
        cards = cards.filter(version=int(version)) if version.isdecimal() else cards.none()
    if (card := cards.first()) is None:
        known = sorted(set(AgentCard.objects.values_list("name", flat=True)))
        raise Invalid("unknown_card", f"There is no card {reference}. Use: {', '.join(known)}.")
    return card


def a2a_token_of(card: AgentCard) -> str | None:
    """Empty if the card names no secret. None if it is missing, or unfit to send and to redact."""
    if not card.a2a_secret_name:
        return ""
    secret = Secret.objects.filter(name=card.a2a_secret_name).first()
    token = secret.reveal().strip() if secret else ""
    return token if len(token) >= SHORTEST_SECRET and re.fullmatch(r"[!-~]+", token) else None
