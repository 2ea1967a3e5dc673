from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from apps.orgs.adminsite import ConfigurationAdmin, RecordAdmin, acting_on, register
from apps.swarm import keys
from apps.swarm.models import Agent, Message, SpawnKey, SpawnLimit, Task


@register(SpawnLimit)
class SpawnLimitAdmin(ConfigurationAdmin):
    list_display = ["__str__", "depth", "children", "subtree", "seconds", "org"]
    save_with = keys.save_spawn_limit
    delete_with = keys.delete_spawn_limit


@register(SpawnKey)
class SpawnKeyAdmin(RecordAdmin):
    list_display = ["name", "member", "environment", "expires_at", "revoked_at", "org"]
    actions = ["revoke"]

    @admin.action(description="Revoke the selected keys, and cancel their agents")
    def revoke(self, request: HttpRequest, chosen: QuerySet[SpawnKey]) -> None:
        for key in chosen:
            with acting_on(request, key) as actor:
                keys.revoke_spawn_key(actor=actor, key_id=key.id)


@register(Agent)
class AgentAdmin(RecordAdmin):
    list_display = ["handle", "kind", "outcome", "project", "org", "created_at"]


@register(Task)
class TaskAdmin(RecordAdmin):
    list_display = ["__str__", "asker", "doer", "created_at"]
    list_filter = ["state"]


@register(Message)
class MessageAdmin(RecordAdmin):
    list_display = ["__str__", "kind", "recipient", "evidence", "created_at"]
    list_filter = ["kind"]
