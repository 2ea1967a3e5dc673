from django.db.models import F, QuerySet

from apps.agents.models import AgentCard
from apps.core.errors import Invalid
from apps.orgs.access import Person


def cards_for(person: Person) -> QuerySet[AgentCard]:
    """Every member sees the org's cards and the system's."""
    return AgentCard.objects.all()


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
