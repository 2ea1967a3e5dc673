"""What Slack and email both tell people of."""

from dataclasses import replace

from django.db.models import Q, QuerySet

from apps.integrations.messages import Message
from apps.integrations.reports import message_for
from apps.workflows.models import Status, Step


def steps_that_need_a_person() -> QuerySet[Step]:
    """One with no gate is signed off, and waits for another approval on the forge."""
    waiting = [Status.WAITING, Status.ESCALATED]
    asks = Q(gate__isnull=False, gate__decided_at=None) | Q(kind="pr.merge", run__awaits_forge=True)
    steps = Step.objects.filter(asks, ended_at=None, run__status__in=waiting)
    return steps.select_related("run", "gate")


def request_of(step: Step) -> Message | None:
    """With the run's title, since there is no issue around it to say what it is about."""
    message = message_for(step.run)
    return message and replace(message, quote=f"{step.run.title}\n\n{message.quote}")
