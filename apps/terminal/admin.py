from apps.orgs.adminsite import RecordAdmin, register
from apps.terminal.models import Pen


@register(Pen)
class PenAdmin(RecordAdmin):
    list_display = ["session_id", "holder", "generation", "created_at"]
