from apps.orgs.adminsite import RecordAdmin, register
from apps.routing.models import Decision


@register(Decision)
class DecisionAdmin(RecordAdmin):
    list_display = ["__str__", "scope", "project", "org", "created_at"]
