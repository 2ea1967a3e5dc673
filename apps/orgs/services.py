from datetime import timedelta

from django.utils import timezone
from django.utils.text import slugify

from apps.core import crypto
from apps.core.errors import Invalid, Refusal
from apps.core.locks import lock_until_commit
from apps.core.tenancy import across_orgs, require_org_id, tenant
from apps.core.text import digest
from apps.core.unit import unit, unit_of_work
from apps.core.validation import validate
from apps.orgs.access import (
    Person,
    require_operator,
    require_org_admin,
    require_org_owner,
    require_unlimited,
)
from apps.orgs.configuration import delete_configuration, save_configuration
from apps.orgs.models import Member, Org, OrgRole, Secret, SignInLink, User
from apps.orgs.selectors import usable_members

SIGN_IN_LINK_LIFETIME = timedelta(hours=12)
MAX_SECRET_BYTES = 64 * 1024


def found_first_org(*, name: str, username: str) -> Member:
    """An installation's first org. Its owner is an operator, and signs in by link."""
    org = Org(name=name, slug=slugify(name))
    user = User(username=slugify(username) or "owner", is_superuser=True)
    user.set_unusable_password()
    founder = Person(user, None)
    with tenant(org.id), across_orgs("found the first organisation"), unit():
        save_org(org, actor=founder)
        save_user(user, actor=founder)
        return save_member(Member(user=user, role=OrgRole.OWNER), actor=founder)


@unit_of_work
def save_org(org: Org, *, actor: Person) -> Org:
    require_operator(actor, "create or rename an organisation")
    return save_configuration(org, actor=actor)


@unit_of_work
def save_user(user: User, *, actor: Person) -> User:
    require_operator(actor, "manage users")
    user.is_staff = user.is_superuser
    return save_configuration(user, actor=actor)


@unit_of_work
def save_member(member: Member, *, actor: Person) -> Member:
    require_org_admin(actor, "manage members")
    lock_until_commit(f"members:{member.org_id}")
    owners = Member.objects.filter(org_id=member.org_id, role=OrgRole.OWNER, is_active=True)
    was_owner = owners.filter(id=member.id).exists()
    if was_owner or member.role == OrgRole.OWNER:
        require_org_owner(actor, "make or change an owner")
    save_configuration(member, actor=actor, operator_fields=["user"])
    if was_owner and not owners.exists():
        raise Refusal("last_owner", "An organisation needs an owner. Make another one first.")
    return member


@unit_of_work
def set_secret(*, actor: Person, name: str, value: str) -> Secret:
    require_org_admin(actor, "store a secret")
    plain = value.encode(errors="replace")
    if not 0 < len(plain) <= MAX_SECRET_BYTES:
        raise Invalid("invalid_secret", "A secret holds from 1 byte to 64 KiB.")
    org_id = require_org_id()
    lock_until_commit(f"secret:{org_id}:{name}")
    secret = Secret.objects.filter(org_id=org_id, name=name).first() or Secret(name=name)
    if secret.ciphertext and secret.reveal() == value:
        return secret
    secret.ciphertext = crypto.encrypt(plain, bound_to=secret.id)
    return save_configuration(secret, actor=actor)


@unit_of_work
def delete_secret(secret: Secret, *, actor: Person) -> None:
    require_org_admin(actor, "delete a secret")
    delete_configuration(secret, actor=actor)


@unit_of_work
def create_sign_in_link(*, actor: Person, lifetime: timedelta = SIGN_IN_LINK_LIFETIME) -> str:
    """A token that signs this person in to a browser, once."""
    require_unlimited(actor, "sign a browser in")
    token, token_hash = crypto.mint_token(SignInLink.PREFIX)
    link = SignInLink(
        member=actor.membership,
        token_hash=token_hash,
        expires_at=timezone.now() + lifetime,
    )
    validate(link)
    link.save()
    return token


def redeem_sign_in_link(token: str) -> Member | None:
    """Whom the link signs in. None if it is unknown, used or too old."""
    now = timezone.now()
    unused = SignInLink.objects.filter(token_hash=digest(token), used_at=None, expires_at__gt=now)
    with across_orgs("look up a sign-in link"):
        member = usable_members().filter(id__in=unused.values("member")).first()
    if member is None:
        return None
    with tenant(member.org_id):
        return member if unused.update(used_at=now) else None
