"""Mailing an invitation. No token is stored, so the mail carries one of its own."""

from uuid import uuid4

from django.conf import settings
from django.urls import reverse
from django.utils import timezone

from apps.core import crypto, events
from apps.core.errors import Problem, Unavailable
from apps.core.locks import lock
from apps.integrations.email.letters import letter
from apps.integrations.email.smtp import configured_server
from apps.integrations.messages import Message, Tone
from apps.orgs.invitations import InvitationIsDue
from apps.orgs.models import Invitation


@events.on(InvitationIsDue)
def _deliver(event: InvitationIsDue) -> None:
    unsent = Invitation.objects.filter(id=event.invitation_id, mailed_at=None)
    with lock(f"mail:{event.invitation_id}", wait=False) as held:
        if not held:
            raise Unavailable("Another worker is sending this mail.")
        if (invitation := unsent.first()) is None or invitation.state != "open":
            return
        token, token_hash = crypto.mint_token(Invitation.PREFIX)
        unsent.update(mailed_token_hash=token_hash)
        try:
            _send(invitation, token)
        except Problem as problem:
            unsent.update(mail_problem=problem.message)
            if isinstance(problem, Unavailable):
                raise
        else:
            unsent.update(mailed_at=timezone.now(), mail_problem="")


def _send(invitation: Invitation, token: str) -> None:
    if (server := configured_server()) is None:
        raise Problem("no_mail", "RENSEI_EMAIL_URL is no longer set. Send the link yourself.")
    text = (
        f"You are invited to Rensei with the role of {invitation.role}. "
        f"The link works once, until {invitation.expires_at:%Y-%m-%d %H:%M} UTC."
    )
    link = settings.RENSEI_PUBLIC_URL + reverse("join", args=[token])
    message = Message(Tone.QUESTION, text, links=(("Join", link),))
    subject, sender = f"[Rensei] Join {invitation.org}", settings.RENSEI_EMAIL_FROM
    # A new key at each try: the link in an earlier copy no longer works.
    server.send(letter(message, key=uuid4(), subject=subject, sender=sender, to=invitation.email))
