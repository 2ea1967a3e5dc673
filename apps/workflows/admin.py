from apps.orgs.adminsite import RecordAdmin, register
from apps.workflows.models import (
    DeployedTrigger,
    Deployment,
    Firing,
    Gate,
    Revision,
    Run,
    Signal,
    Step,
    Vote,
    Workflow,
)


@register(Workflow)
class WorkflowAdmin(RecordAdmin):
    list_display = ["name", "project", "org", "created_at"]


@register(Deployment)
class DeploymentAdmin(RecordAdmin):
    list_display = ["revision", "environment", "is_active", "deployed_by", "org"]


@register(Revision)
class WorkflowRevisionAdmin(RecordAdmin):
    list_display = ["__str__", "org", "created_at"]


@register(Run)
class RunAdmin(RecordAdmin):
    list_display = ["title", "status", "attempts", "project", "org", "created_at"]
    list_filter = ["status"]
    search_fields = ["title"]


@register(Step)
class StepAdmin(RecordAdmin):
    list_display = ["__str__", "outcome", "run", "created_at"]


@register(Gate)
class GateAdmin(RecordAdmin):
    list_display = ["__str__", "decided_by", "decided_at", "org"]


@register(Vote)
class VoteAdmin(RecordAdmin):
    list_display = ["member", "gate", "created_at", "org"]


@register(Signal)
class SignalAdmin(RecordAdmin):
    list_display = ["type", "environment", "run", "created_at", "org"]


@register(DeployedTrigger)
class TriggerAdmin(RecordAdmin):
    list_display = ["name", "deployment", "kind", "armed_at", "next_due_at", "org"]
    list_filter = ["kind"]


@register(Firing)
class FiringAdmin(RecordAdmin):
    list_display = ["created_at", "trigger", "outcome", "reason", "run", "org"]
    list_filter = ["outcome", "kind"]
    search_fields = ["reason"]
