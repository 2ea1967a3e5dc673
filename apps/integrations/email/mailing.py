"""One mail to each member who could answer a run, and would not hear of it otherwise."""

from dataclasses import dataclass
from uuid import UUID

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from apps.core import events
from apps.core.errors import Problem, Unavailable
from apps.core.locks import lock
from apps.core.unit import unit
from apps.integrations.email.letters import letter
from apps.integrations.email.models import Mail
from apps.integrations.email.smtp import configured_server
from apps.integrations.models import Connection, Identity
from apps.integrations.notices import request_of, steps_that_need_a_person, titled
from apps.orgs.access import Person
from apps.orgs.models import Member
from apps.orgs.selectors import usable_members
from apps.projects.access import has_role
from apps.projects.models import Role
from apps.workflows.events import RunChanged
from apps.workflows.models import Step

_NOT_NEEDED = "It was no longer needed when its turn came."
_SUBJECTS = {"signoff": "Sign off", "approval": "Approve", "escalation": "Needs an answer"}


@dataclass(frozen=True)
class MailIsDue(events.Event):
    """One for each mail, so that the outbox retries each by itself."""

    mail_id: UUID


@events.on(RunChanged)
def _plan(event: RunChanged) -> None:
    if not settings.RENSEI_EMAIL_URL:
        return
    for step in steps_that_need_a_person().filter(run=event.run_id):
        for member in _recipients(step):
            with unit():
                mail, is_new = Mail.objects.get_or_create(step=step, member=member)
                if is_new or mail.problem == _NOT_NEEDED:  # As while the run was paused.
                    events.publish(MailIsDue(mail.id))


def _recipients(step: Step) -> list[Member]:
    """An org's admins may answer any run, but hear only of their own projects' and their own."""
    run, gate = step.run, getattr(step, "gate", None)
    involved = Q(project_roles__project=run.project_id) | Q(id=run.started_by_id)
    members = usable_members().filter(involved).exclude(user__email="").distinct()
    if gate:
        members = members.exclude(id__in=gate.votes.values("member"))
    working = Connection.objects.filter(problem="")
    in_slack = working.filter(service="slack", sources__bindings__environment=run.environment_id)
    in_tracker = working.filter(issues__ticket=run.ticket_id)
    told = Identity.objects.filter(Q(connection__in=in_slack) | Q(connection__in=in_tracker))
    return [
        member
        for member in members.exclude(id__in=told.values("member"))
        if has_role(Person.of(member), run.project_id, Role(gate.role) if gate else Role.MEMBER)
    ]


@events.on(MailIsDue)
def _deliver(event: MailIsDue) -> None:
    with lock(f"mail:{event.mail_id}", wait=False) as held:
        if not held:
            raise Unavailable("Another worker is sending this mail.")
        if (mail := Mail.objects.filter(id=event.mail_id, sent_at=None).first()) is None:
            return
        try:
            _send(mail)
        except Problem as problem:
            Mail.objects.filter(id=mail.id).update(problem=problem.message)
            if isinstance(problem, Unavailable):
                raise
        else:
            Mail.objects.filter(id=mail.id).update(sent_at=timezone.now(), problem="")


def _send(mail: Mail) -> None:
    step = steps_that_need_a_person().filter(id=mail.step_id).first()
    server = configured_server()
    if not (server and step and mail.member in _recipients(step)):
        raise Problem("not_needed", _NOT_NEEDED)
    message = titled(request_of(step), step.run)
    subject = f"[Rensei] {_SUBJECTS.get(step.kind, 'Waiting')}: {step.run.title}"
    sender, to = settings.RENSEI_EMAIL_FROM, mail.member.user.email
    server.send(letter(message, key=mail.id, subject=subject, sender=sender, to=to))
