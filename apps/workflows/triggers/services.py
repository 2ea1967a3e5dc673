"""What a project's admin does to a trigger, or to a firing."""

from django.utils import timezone

from apps.audit import services as audit
from apps.core import events
from apps.core.errors import Invalid, Refusal
from apps.core.signatures import new_standard_secret
from apps.core.unit import unit_of_work
from apps.orgs.access import Person, require_unlimited
from apps.projects.access import require_role
from apps.projects.models import Role
from apps.workflows.models import DeployedTrigger, Firing
from apps.workflows.triggers.firings import TriggerFired, lock_trigger


@unit_of_work
def show_secret(*, actor: Person, trigger: DeployedTrigger) -> str:
    _require_admin(actor, trigger, "see a webhook's secret")
    require_unlimited(actor, "see a webhook's secret")
    _require_webhook(trigger)
    audit.append(actor, "trigger.secret_shown", trigger=trigger.id)
    return trigger.reveal()


@unit_of_work
def rotate_secret(*, actor: Person, trigger: DeployedTrigger) -> str:
    """The old one stops working at once. The address stays."""
    _require_admin(actor, trigger, "change a webhook's secret")
    require_unlimited(actor, "change a webhook's secret")
    lock_trigger(trigger)
    _require_webhook(trigger)
    trigger.seal(secret := new_standard_secret())
    trigger.save(update_fields=["ciphertext"])
    audit.append(actor, "trigger.secret_rotated", trigger=trigger.id)
    return secret


@unit_of_work
def retry_firing(*, actor: Person, firing: Firing) -> Firing:
    """Weigh a firing that has no run again, now, against what is deployed now."""
    _require_admin(actor, firing.trigger, "retry a firing")
    again = {"outcome": Firing.Outcome.PENDING, "due_at": timezone.now(), "failures": 0}
    if not Firing.objects.filter(id=firing.id, run=None).update(**again):
        raise Refusal("already_started", "That firing has started its run. Retry the run instead.")
    audit.append(actor, "firing.retried", firing=firing.id)
    events.publish(TriggerFired(firing.trigger_id))
    firing.refresh_from_db()
    return firing


def _require_admin(actor: Person, trigger: DeployedTrigger, to: str) -> None:
    require_role(actor, trigger.deployment.workflow.project_id, Role.ADMIN, to)


def _require_webhook(trigger: DeployedTrigger) -> None:
    if trigger.kind != "webhook":
        raise Invalid("no_secret", f"{trigger} is a {trigger.kind} trigger. Name a webhook.")
