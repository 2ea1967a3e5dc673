"""An org's sign-in rules, its identity provider, and whom that provider speaks for."""

from urllib.parse import urlsplit

from apps.audit import services as audit
from apps.core import crypto
from apps.core.errors import Forbidden, Invalid, Refusal
from apps.core.locks import lock_until_commit
from apps.core.tenancy import across_orgs
from apps.core.unit import unit_of_work
from apps.core.wakeups import wake
from apps.orgs import accounts, invitations
from apps.orgs.access import Person, require_operator, require_org_owner
from apps.orgs.configuration import delete_configuration, save_configuration
from apps.orgs.models import (
    IdentityProvider,
    Invitation,
    LinkedIdentity,
    Member,
    Org,
    SignInRules,
    User,
)
from apps.orgs.proofs import authenticator_of, has_identity


def provider_of(slug: str) -> IdentityProvider | None:
    with across_orgs("look up an identity provider"):
        return IdentityProvider.objects.select_related("org").filter(org__slug=slug).first()


@unit_of_work
def save_rules(rules: SignInRules, *, actor: Person) -> SignInRules:
    """Whoever turns a rule on must be able to meet it, so that it cannot lock everybody out."""
    require_org_owner(actor, "change how people sign in")
    lock_until_commit(f"sign-in:{rules.id}")
    before = Org.objects.get(id=rules.id)
    if rules.requires_mfa > before.requires_mfa and not authenticator_of(actor.user).exists():
        raise Refusal("mfa_required", "Add an authenticator to your own account first.")
    if rules.requires_sso > before.requires_sso and not _provider_works_for(actor, rules):
        raise Refusal("sso_required", "Add an identity provider, and link your own account first.")
    if (rules.requires_mfa, rules.requires_sso) != (before.requires_mfa, before.requires_sso):
        rules.save(update_fields=["requires_mfa", "requires_sso"])
        audit.append(actor, "signinrules.changed", mfa=rules.requires_mfa, sso=rules.requires_sso)
        wake(rules.id)
    return rules


def _provider_works_for(actor: Person, org: Org) -> bool:
    if actor.member:
        return has_identity(actor.member)
    return LinkedIdentity.objects.filter(org=org).exists()


@unit_of_work
def save_provider(provider: IdentityProvider, *, actor: Person, secret: str) -> IdentityProvider:
    """An empty `secret` keeps the one that is stored."""
    require_org_owner(actor, "set up single sign-on")
    before = IdentityProvider.objects.filter(id=provider.id).first()
    if before and before.issuer != provider.issuer:
        if before.is_private or before.identities.exists():
            require_operator(actor, "change an issuer that is private or that people have linked")
        if not secret:  # Or it would be sent to whatever address was typed.
            raise Invalid("invalid", "A new issuer needs its client secret. Enter it.")
    if not (secret or before):
        raise Invalid("invalid", "Enter the client secret that the provider gave you.")
    issuer = urlsplit(provider.issuer)
    if issuer.query or issuer.fragment or "@" in issuer.netloc or "/.well-known/" in issuer.path:
        raise Invalid("invalid", "Give the issuer as it is in ID tokens, like https://HOST/PATH.")
    if issuer.scheme != "https" and not provider.is_private:
        raise Invalid("invalid", "The issuer needs https, unless an operator marks it as private.")
    if secret:
        provider.ciphertext = crypto.encrypt(secret.encode(), bound_to=provider.id)
    return save_configuration(provider, actor=actor, operator_fields=["is_private"])


@unit_of_work
def delete_provider(provider: IdentityProvider, *, actor: Person) -> None:
    require_org_owner(actor, "remove single sign-on")
    lock_until_commit(f"sign-in:{provider.org_id}")
    if Org.objects.get(id=provider.org_id).requires_sso:
        raise Refusal("in_use", "The org requires single sign-on. Change its sign-in rules first.")
    delete_configuration(provider, actor=actor)


@unit_of_work
def link_identity(provider: IdentityProvider, *, actor: Person, subject: str) -> LinkedIdentity:
    """Only a person who is signed in, or holds an invitation, links one. No address ever does."""
    member = actor.membership
    lock_until_commit(f"sign-in:{provider.org_id}")
    if provider.identities.filter(subject=subject).exists():
        raise Refusal("identity_taken", f"That {provider} account is linked to someone already.")
    if provider.identities.filter(member=member).exists():
        raise Refusal("other_identity", f"You have linked another {provider} account. Use that.")
    identity = provider.identities.create(org=member.org, member=member, subject=subject)
    accounts.note_from_org(member.user, "sso.linked", actor=actor, provider=provider.id)
    return identity


@unit_of_work
def unlink_identity(identity: LinkedIdentity, *, actor: Person) -> None:
    require_org_owner(actor, "unlink someone's single sign-on")
    member, user = identity.member, identity.member.user
    if member.is_active and user.is_active and not _has_another_way_in(member):
        raise Refusal(
            "only_way_in",
            f"{user} has no other way to sign in. First have an operator give them a password, "
            "or deactivate the member.",
        )
    identity.delete()
    which = {"user_id": user.id, "provider": identity.provider_id}
    accounts.note_from_org(user, "sso.unlinked", actor=actor, **which)
    wake(user.id)


def _has_another_way_in(member: Member) -> bool:
    """A key with no limits makes sign-in links."""
    unlimited = member.api_keys.filter(scopes=None, expires_at=None, revoked_at=None)
    return member.user.has_usable_password() or unlimited.exists()


@unit_of_work
def join_with_identity(
    invitation: Invitation, provider: IdentityProvider, *, actor: Person, subject: str
) -> LinkedIdentity:
    """Make the actor's account, which is the org's own from the start."""
    actor.user.home_org = provider.org
    actor.user.set_unusable_password()
    member = invitations.accept_invitation(invitation, actor=actor)
    return link_identity(provider, actor=Person.of(member), subject=subject)


def claim_account(member: Member) -> None:
    """Let the org's provider sign this person in, and keep their account to that org for good.

    Whoever runs a provider can be any of its people, and can keep a key or a browser as them.
    """
    with accounts.account_unit():
        user = User.objects.select_for_update().get(id=member.user_id)
        if user.is_superuser or user.memberships.exclude(org=member.org_id).exists():
            raise Forbidden(
                "account_is_shared",
                "Your account reaches beyond this organisation, so its provider cannot sign you "
                "in. Sign in with your password or a link, and confirm with the provider there.",
            )
        if user.home_org_id is None:
            User.objects.filter(id=user.id).update(home_org=member.org_id)
            accounts.note(user, "user.changed", id=user.id, fields=["home_org"])
