from collections.abc import Callable
from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from unfold.widgets import UnfoldAdminSelectWidget

from apps.orgs.adminsite import ConfigurationAdmin, RecordAdmin, acting_on, is_operator, register
from apps.pools import machines, services
from apps.pools.contract import providers
from apps.pools.models import Machine, Pool, WorkArea
from apps.pools.selectors import isolation_of

_FOR_A_SHARE = ["org", "name", "provider", "capacity"]
_FOR_A_POOL = [*_FOR_A_SHARE, "capacity_per_org", "memory_mb", "processes", "disk_mb"]


def _kinds() -> list[tuple[str, str]]:
    elsewhere = [(name, name) for name in providers if not providers[name].on_this_host]
    return [("", "None: a share of the system pool of this name"), *elsewhere]


class NewPoolForm(forms.ModelForm):
    provider = forms.ChoiceField(choices=_kinds, required=False, widget=UnfoldAdminSelectWidget)


@register(Pool)
class PoolAdmin(ConfigurationAdmin):
    list_display = ["name", "provider", "isolation", "capacity", "applies_to"]
    list_before_template = "admin/pool_note.html"
    add_fieldsets = [(None, {"fields": [*_FOR_A_SHARE, "options"]})]
    save_with = services.save_pool
    delete_with = services.delete_pool

    def applies_to(self, pool: Pool) -> str:
        return str(pool.org or "Every org together")

    def isolation(self, pool: Pool) -> str:
        return "" if pool.is_share else isolation_of(pool).label

    def get_form(self, request: HttpRequest, obj: Any = None, **options: Any) -> Any:
        return super().get_form(request, obj, **options, **({} if obj else {"form": NewPoolForm}))

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        if obj is None or obj.is_share:
            return _FOR_A_SHARE
        is_theirs = is_operator(request) or providers[obj.provider].has_machines
        return [*_FOR_A_POOL, "options", "obstacle"] if is_theirs else _FOR_A_POOL

    def lookup_allowed(self, lookup: str, value: str, request: Any = None) -> bool:
        is_private = lookup.startswith(("options", "obstacle"))
        return not is_private and super().lookup_allowed(lookup, value, request)

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return ["org", "name", "provider", "obstacle"] if obj else []


@register(Machine)
class MachineAdmin(RecordAdmin):
    list_display = ["name", "pool", "state", "capacity", "hostname", "version", "seen_at", "org"]
    actions = ["drain", "resume", "revoke"]

    def _each(
        self, request: HttpRequest, chosen: QuerySet[Machine], act: Callable[..., Any], **how: bool
    ) -> None:
        for machine in chosen:
            with acting_on(request, machine) as actor:
                act(machine, actor=actor, **how)

    @admin.action(description="Drain the selected machines")
    def drain(self, request: HttpRequest, chosen: QuerySet[Machine]) -> None:
        self._each(request, chosen, machines.drain_machine)

    @admin.action(description="Give the selected machines work again")
    def resume(self, request: HttpRequest, chosen: QuerySet[Machine]) -> None:
        self._each(request, chosen, machines.drain_machine, draining=False)

    @admin.action(description="Revoke the selected machines")
    def revoke(self, request: HttpRequest, chosen: QuerySet[Machine]) -> None:
        self._each(request, chosen, machines.revoke_machine)


@register(WorkArea)
class WorkAreaAdmin(RecordAdmin):
    list_display = ["id", "pool", "host", "org", "remove_after", "removed_at", "problem"]
    only_operators_see = True
