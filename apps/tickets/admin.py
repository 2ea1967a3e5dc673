from apps.orgs.adminsite import ConfigurationAdmin, RecordAdmin, register
from apps.tickets import services
from apps.tickets.models import Comment, Ticket, Tracker


@register(Tracker)
class TrackerAdmin(ConfigurationAdmin):
    list_display = ["name", "kind", "project", "org"]
    save_with = services.save_tracker


@register(Ticket)
class TicketAdmin(RecordAdmin):
    list_display = ["__str__", "status", "project", "org", "created_at"]
    list_filter = ["status"]


@register(Comment)
class CommentAdmin(RecordAdmin):
    list_display = ["__str__", "ticket", "created_at"]
