from django.db.models import F, QuerySet

from apps.agents.models import AgentCard
from apps.core.errors import Invalid
from apps.orgs.access import Person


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
