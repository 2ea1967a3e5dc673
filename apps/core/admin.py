from apps.core.models import OutboxEvent
from apps.orgs.adminsite import RecordAdmin, register


@register(OutboxEvent)
class OutboxEventAdmin(RecordAdmin):
    list_display = ["type", "org", "created_at", "due_at", "failures"]
    only_operators_see = True
