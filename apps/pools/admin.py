from typing import Any

from django.http import HttpRequest

from apps.orgs.adminsite import ConfigurationAdmin, RecordAdmin, register
from apps.pools import services
from apps.pools.models import Pool, WorkArea


@register(Pool)
class PoolAdmin(ConfigurationAdmin):
    list_display = ["name", "provider", "capacity"]
    readonly_fields = ["org", "name", "provider"]
    save_with = services.save_pool

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


@register(WorkArea)
class WorkAreaAdmin(RecordAdmin):
    list_display = ["id", "pool", "host", "org", "remove_after", "removed_at"]
