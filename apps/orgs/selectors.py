from django.db.models import F, Q, QuerySet

from apps.core.tenancy import across_orgs
from apps.core.text import digest
from apps.orgs.access import Person
from apps.orgs.models import ApiKey, Invitation, Member, Secret, User

CHOSEN_ORG = "org"
"""The key under which a browser's session keeps the org that its person is looking at."""


def usable_members() -> QuerySet[Member]:
    at_home = Q(user__home_org=None) | Q(user__home_org=F("org"))
    members = Member.objects.filter(at_home, is_active=True, user__is_active=True)
    return members.select_related("user", "org")


def api_key_with(token: str) -> ApiKey | None:
    """None if it has been revoked, or its member has lost access. It may have expired."""
    with across_orgs("look up an API key"):
        return (
            ApiKey.objects.filter(token_hash=digest(token), revoked_at=None)
            .filter(member__in=usable_members())
            .select_related("member__user", "member__org")
            .first()
        )


def memberships_of(user: User) -> list[Member]:
    with across_orgs("look up a user's organisations"):
        return list(usable_members().filter(user=user).order_by("created_at"))


def members_for(person: Person) -> QuerySet[Member]:
    """Every member sees who else is in the org."""
    return Member.objects.select_related("user")


def api_keys_for(person: Person) -> QuerySet[ApiKey]:
    keys = ApiKey.objects.all()
    return keys if person.is_org_admin else keys.filter(member=person.membership)


def invitations_for(person: Person) -> QuerySet[Invitation]:
    return Invitation.objects.all() if person.is_org_admin else Invitation.objects.none()


def secrets_for(person: Person) -> QuerySet[Secret]:
    return Secret.objects.all() if person.is_org_admin else Secret.objects.none()


def secret_values() -> list[str]:
    """Every secret of the current org, so that each can be struck from what agents write."""
    return [secret.reveal() for secret in Secret.objects.all()]
