from apps.orgs.adminsite import RecordAdmin, register
from apps.workflows.models import Gate, Revision, Run, Step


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
