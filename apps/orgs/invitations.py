"""Bringing someone into an org, by a link that works once."""

from dataclasses import dataclass
from datetime import timedelta
from uuid import UUID

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from apps.audit import services as audit
from apps.core import crypto, events
from apps.core.errors import Refusal
from apps.core.locks import lock_until_commit
from apps.core.tenancy import across_orgs
from apps.core.text import digest
from apps.core.unit import unit_of_work
from apps.core.validation import validate
from apps.orgs.access import Person, require_org_admin, require_org_owner, require_unlimited
from apps.orgs.configuration import save_configuration
from apps.orgs.models import Invitation, Member, OrgRole
from apps.orgs.selectors import usable_members

LIFETIME = timedelta(days=7)
CLOSED = "This invitation is used, withdrawn or too old. Ask whoever sent it for another."


@dataclass(frozen=True)
class InvitationIsDue(events.Event):
    invitation_id: UUID


@unit_of_work
def invite(
    *, actor: Person, name: str, role: str = OrgRole.MEMBER, email: str = ""
) -> tuple[Invitation, str]:
    """An invitation and its token, which is never shown again."""
    _require_right_to_grant(role, actor)
    require_unlimited(actor, "invite people")
    invitation = Invitation(name=name, role=role, email=email, invited_by=actor.user)
    invitation.expires_at = timezone.now() + LIFETIME
    token, invitation.token_hash = crypto.mint_token(Invitation.PREFIX)
    if email and not settings.RENSEI_EMAIL_URL:
        invitation.mail_problem = "RENSEI_EMAIL_URL is not set. Send the link yourself."
    validate(invitation)
    invitation.save()
    if email and not invitation.mail_problem:
        events.publish(InvitationIsDue(invitation.id))
    audit.append(actor, "invitation.created", id=invitation.id, role=role)
    return invitation, token


def _require_right_to_grant(role: str, actor: Person) -> None:
    require_org_admin(actor, "invite people")
    if role == OrgRole.OWNER:
        require_org_owner(actor, "invite an owner")


@unit_of_work
def revoke_invitation(invitation: Invitation, *, actor: Person) -> None:
    require_org_admin(actor, "revoke an invitation")
    unused = Invitation.objects.filter(id=invitation.id, accepted_at=None, revoked_at=None)
    if unused.update(revoked_at=timezone.now()):
        audit.append(actor, "invitation.revoked", id=invitation.id)


def open_invitation(token: str) -> Invitation | None:
    either = Q(token_hash=digest(token)) | Q(mailed_token_hash=digest(token))
    with across_orgs("look up an invitation"):
        found = Invitation.objects.select_related("org").filter(either).first()
    return found if found and found.state == "open" else None


@unit_of_work
def accept_invitation(invitation: Invitation, *, actor: Person) -> Member:
    """Make the actor a member. If their user is not yet saved, this makes the account too."""
    lock_until_commit(f"members:{invitation.org_id}")
    invitation = Invitation.objects.select_for_update().get(id=invitation.id)
    if invitation.state != "open" or not _inviter_could_still_grant(invitation):
        raise Refusal("invitation_closed", CLOSED)
    if actor.user._state.adding:
        if invitation.org.requires_sso and not actor.user.home_org_id:
            raise Refusal("sso_required", "This organisation requires single sign-on. Use that.")
        save_configuration(actor.user, actor=actor)
    elif Member.objects.filter(user=actor.user).exists():
        advice = "Its admins can change your role or restore your access."
        raise Refusal("already_a_member", f"You have joined this organisation before. {advice}")
    member = save_configuration(Member(user=actor.user, role=invitation.role), actor=actor)
    invitation.accepted_at = timezone.now()
    invitation.save(update_fields=["accepted_at"])
    audit.append(actor, "invitation.accepted", id=invitation.id, member=member.id, role=member.role)
    return member


def _inviter_could_still_grant(invitation: Invitation) -> bool:
    """Or an admin could keep a link, and come back by it after losing their role."""
    user = invitation.invited_by
    try:
        inviter = Person(user, usable_members().filter(user=user).first())
        _require_right_to_grant(invitation.role, inviter)
    except Refusal:
        return False
    return True
