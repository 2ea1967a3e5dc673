from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.html import format_html
from unfold.decorators import display

from apps.integrations import connections, deliveries, people, services, unbinding
from apps.integrations.email.models import Mail
from apps.integrations.models import (
    Binding,
    Connection,
    Delivery,
    Identity,
    Issue,
    Pull,
    Receipt,
    Remote,
    Source,
)
from apps.integrations.slack.models import SlackPost
from apps.integrations.vercel.models import DeploymentRun
from apps.orgs.adminsite import ConfigurationAdmin, RecordAdmin, acting_on, register

_BADGES = {"ok": "success", "broken": "danger", "paused": "warning", "not installed": "info"}


class _MadeOnTheConnectPage(ConfigurationAdmin):
    """Making one takes a call to the service, which has no place in the admin's transaction."""

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False


@register(Connection)
class ConnectionAdmin(ConfigurationAdmin):
    list_display = ["name", "service", "workspace", "health", "problem", "set_up", "org"]
    fields = readonly_fields = [*list_display, "url", "account_handle", "warnings", "hook_url"]
    ordering = ["name"]
    delete_with = connections.disconnect

    @display(description="Status", label=_BADGES)
    def health(self, connection: Connection) -> str:
        return connection.status.replace("_", " ")

    @display(description="Set-up")
    def set_up(self, connection: Connection) -> str:
        page = reverse("connection", args=[connection.id])
        return format_html('<a class="text-primary-600" href="{}">Check, bind and map</a>', page)

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return redirect("connect")

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Its log goes with it, though no entry of that can be deleted alone."""
        return [str(each) for each in objs], {}, set(), []


@register(Source)
class SourceAdmin(_MadeOnTheConnectPage):
    list_display = ["name", "connection", "label", "polled_at", "problem", "org"]
    readonly_fields = ["org", "connection", "key", "name", "polled_at", "problem"]
    save_with = services.save_source


@register(Binding)
class BindingAdmin(_MadeOnTheConnectPage):
    list_display = ["source", "environment", "deployed", "labels", "components", "org"]
    readonly_fields = ["org", "source", "environment", "bound_by"]
    save_with = services.save_binding
    delete_with = unbinding.unbind


@register(Identity)
class IdentityAdmin(_MadeOnTheConnectPage):
    list_display = ["handle", "member", "connection", "org"]
    delete_with = people.unmap_person

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


@register(Delivery)
class DeliveryAdmin(RecordAdmin):
    list_display = ["created_at", "connection", "event", "outcome", "run", "due_at"]
    list_filter = ["connection", "event"]
    search_fields = ["outcome"]
    actions = ["replay"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Delivery]:
        return super().get_queryset(request).defer("body").prefetch_related("run")

    @admin.action(description="Replay the selected deliveries")
    def replay(self, request: HttpRequest, chosen: QuerySet[Delivery]) -> None:
        for delivery in chosen:
            with acting_on(request, delivery) as actor:
                deliveries.replay(actor=actor, delivery_id=delivery.id)
        messages.success(request, "They are being handled again. Reload to see what came of it.")


@register(Issue)
class IssueAdmin(RecordAdmin):
    list_display = ["reference", "source", "phase", "awaits_choice", "read_at", "org"]
    search_fields = ["reference"]


@register(Remote)
class RemoteAdmin(RecordAdmin):
    list_display = ["key", "connection", "obstacles", "org"]


@register(Pull)
class PullAdmin(RecordAdmin):
    list_display = ["__str__", "branch", "is_open", "read_at", "org"]


@register(Receipt)
class ReceiptAdmin(RecordAdmin):
    list_display = ["created_at", "subject", "outcome", "refused", "org"]


@register(SlackPost)
class SlackPostAdmin(RecordAdmin):
    list_display = ["created_at", "channel", "step", "ts", "is_final", "org"]


@register(Mail)
class MailAdmin(RecordAdmin):
    list_display = ["created_at", "member", "step", "sent_at", "problem", "org"]


@register(DeploymentRun)
class DeploymentRunAdmin(RecordAdmin):
    list_display = ["created_at", "deployment", "run", "generation", "org"]
