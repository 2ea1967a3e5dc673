from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest

from apps.orgs.adminsite import ConfigurationAdmin, acting_on, register
from apps.witnesses import services
from apps.witnesses.models import CheckpointStore


@register(CheckpointStore)
class CheckpointStoreAdmin(ConfigurationAdmin):
    list_display = ["name", "org", "url", "sent_size", "sent_at", "problem"]
    readonly_fields = ["sent_size", "sent_at", "problem", "failures", "due_at"]
    operator_fields = ["private_address"]
    actions = ["send"]
    save_with = services.save_store
    delete_with = services.delete_store

    @admin.action(description="Send a checkpoint to the selected stores")
    def send(self, request: HttpRequest, chosen: QuerySet[CheckpointStore]) -> None:
        for store in chosen:
            with acting_on(request, store) as actor:
                services.send_soon(store, actor=actor)
        messages.success(request, "It is being sent. Reload to see what came of it.")
