from typing import Any

from django import forms
from django.http import HttpRequest
from unfold.widgets import UnfoldAdminSelectWidget

from apps.orgs.adminsite import ConfigurationAdmin, RecordAdmin, register
from apps.pools import services
from apps.pools.models import Pool, WorkArea


def _system_pools() -> list[tuple[str, str]]:
    return list(Pool.objects.filter(org=None).order_by("name").values_list("name", "name"))


class ShareForm(forms.ModelForm):
    name = forms.ChoiceField(choices=_system_pools, widget=UnfoldAdminSelectWidget)


@register(Pool)
class PoolAdmin(ConfigurationAdmin):
    list_display = ["name", "provider", "capacity", "applies_to"]
    list_before_template = "admin/pool_note.html"
    add_fieldsets = [(None, {"fields": ["org", "name", "capacity"]})]
    save_with = services.save_pool
    delete_with = services.delete_share

    def applies_to(self, pool: Pool) -> str:
        return str(pool.org or "Every org together")

    def get_form(self, request: HttpRequest, obj: Any = None, **options: Any) -> Any:
        return super().get_form(request, obj, **options, **({} if obj else {"form": ShareForm}))

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return ["org", "name", "provider"] if obj else []


@register(WorkArea)
class WorkAreaAdmin(RecordAdmin):
    list_display = ["id", "pool", "host", "org", "remove_after", "removed_at"]
    only_operators_see = True
