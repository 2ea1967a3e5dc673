from apps.console.models import Push, PushSubscription
from apps.orgs.adminsite import RecordAdmin, register


@register(PushSubscription)
class PushSubscriptionAdmin(RecordAdmin):
    list_display = fields = ["created_at", "member", "service", "org"]


@register(Push)
class PushAdmin(RecordAdmin):
    list_display = ["created_at", "subscription", "gate", "sent_at", "problem", "org"]
