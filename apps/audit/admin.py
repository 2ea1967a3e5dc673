from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest

from apps.audit import services
from apps.audit.models import Checkpoint, Entry, SigningKey, Subtree
from apps.orgs.adminsite import RecordAdmin, acting_on, register


@register(Entry)
class EntryAdmin(RecordAdmin):
    list_display = ["seq", "org", "time", "type", "actor"]
    search_fields = ["type", "actor"]


@register(SigningKey)
class SigningKeyAdmin(RecordAdmin):
    list_display = ["key_id", "org", "first_seq", "is_in_use", "created_at"]
    fields = [*list_display]
    actions = ["rotate"]

    @admin.display(description="In use", boolean=True)
    def is_in_use(self, key: SigningKey) -> bool:
        return not key.is_retired

    @admin.action(description="Rotate the selected keys")
    def rotate(self, request: HttpRequest, chosen: QuerySet[SigningKey]) -> None:
        for key in chosen:
            if key.is_retired:
                messages.warning(request, f"{key} is retired already.")
                continue
            with acting_on(request, key) as actor:
                successor = services.rotate_signing_key(actor=actor)
            messages.success(request, f"{key} is retired, and {successor} signs from now on.")


@register(Checkpoint)
class CheckpointAdmin(RecordAdmin):
    list_display = ["size", "org", "created_at"]


@register(Subtree)
class SubtreeAdmin(RecordAdmin):
    list_display = ["last_seq", "size", "org"]
