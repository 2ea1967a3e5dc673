from apps.orgs.adminsite import RecordAdmin, register
from apps.sessions.models import Activity, Ask, Context, Ruling, Session


@register(Session)
class SessionAdmin(RecordAdmin):
    list_display = ["__str__", "state", "harness", "sandboxed", "project", "org", "created_at"]
    list_filter = ["state", "sandboxed", "harness"]


@register(Context)
class ContextAdmin(RecordAdmin):
    list_display = ["__str__", "org", "created_at"]


@register(Activity)
class ActivityAdmin(RecordAdmin):
    list_display = ["session_id", "number", "kind", "created_at"]


@register(Ruling)
class RulingAdmin(RecordAdmin):
    list_display = ["action", "allowed", "reason", "session_id", "created_at"]
    list_filter = ["allowed"]


@register(Ask)
class AskAdmin(RecordAdmin):
    list_display = ["__str__", "answer", "answered_by", "project", "created_at"]
    list_filter = ["answer"]
