from apps.audit.models import Entry, SigningKey
from apps.orgs.adminsite import RecordAdmin, register


@register(Entry)
class EntryAdmin(RecordAdmin):
    list_display = ["seq", "org", "time", "type", "actor"]
    search_fields = ["type", "actor"]


@register(SigningKey)
class SigningKeyAdmin(RecordAdmin):
    list_display = ["key_id", "org", "created_at"]
