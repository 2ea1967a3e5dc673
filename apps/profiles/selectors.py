from uuid import UUID

from django.db.models import F, QuerySet
from django.utils import timezone

from apps.orgs.access import Person
from apps.orgs.models import Secret
from apps.profiles.arms import Arm, ModelAccess
from apps.profiles.credentials import is_well_formed
from apps.profiles.models import (
    Assignment,
    Cap,
    ModelCall,
    Pause,
    Profile,
    Provider,
    Tier,
    TierName,
)
from apps.profiles.providers import CatalogEntry
from apps.projects.access import visible_to
from apps.runner.harnesses import HARNESSES


def providers_for(person: Person) -> list[CatalogEntry]:
    return list(Provider.catalog(person.membership.org_id).values())


def profiles_for(person: Person) -> QuerySet[Profile]:
    """Every member sees the org's profiles and the system's. None of them holds a key."""
    return Profile.objects.all()


def assignments_for(person: Person) -> QuerySet[Assignment]:
    return Assignment.objects.filter(visible_to(person))


def caps_for(person: Person) -> QuerySet[Cap]:
    """Every member sees the org's caps, as those stop their runs too."""
    return Cap.objects.filter(visible_to(person))


def pauses_for(person: Person) -> QuerySet[Pause]:
    return Pause.objects.filter(until__gt=timezone.now())


def profile_named(name: str) -> Profile | None:
    """A tier's, the org's own, or failing that the system's."""
    profiles = Profile.objects.filter(name=without_alias(name))
    return profiles.order_by(F("org").asc(nulls_last=True)).first()


def without_alias(name: str) -> str:
    tier = Tier.objects.filter(name=name).first() if name in TierName.values else None
    return tier.profile if tier else name


def tiers_for(person: Person) -> QuerySet[Tier]:
    return Tier.objects.all()


def access_for(arm: Arm) -> ModelAccess | None:
    """How an arm reaches its model. None if it has none, or shares no wire format with it."""
    profile = profile_named(arm.profile) if arm.profile else None
    access = profile.access(HARNESSES[arm.harness].wires) if profile else None
    if access and access.profile != arm.profile:
        return access.model_copy(update={"tier": arm.profile})
    return access


def key_for(access: ModelAccess) -> str | None:
    """Empty if the profile needs no key, and None if it needs one that is missing or malformed."""
    return key_in(Secret.objects.filter(name=access.secret_name).first(), access)


def key_in(secret: Secret | None, access: ModelAccess) -> str | None:
    if not access.secret_name:
        return ""
    key = secret.reveal().strip() if secret else ""
    return key if key and is_well_formed(access, key) else None


def last_call_of(session_id: UUID) -> ModelCall | None:
    return ModelCall.objects.filter(session_id=session_id).order_by("-created_at").first()
