"""The operators' admin. It shows every org, and each write goes through a service."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, wraps
from typing import Any

from django.contrib import admin, messages
from django.db.models import Model
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import SimpleTemplateResponse
from django.urls import reverse
from django.utils.http import urlencode
from unfold.admin import ModelAdmin
from unfold.sites import UnfoldAdminSite

from apps.core.errors import Problem
from apps.core.tenancy import across_orgs, tenant
from apps.core.unit import unit
from apps.orgs.access import Person
from apps.orgs.models import Org, User


class OperatorSite(UnfoldAdminSite):
    def has_permission(self, request: HttpRequest) -> bool:
        return isinstance(request.user, User) and request.user.is_operator

    def login(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        onward = urlencode({"next": request.GET.get("next", reverse("admin:index"))})
        return redirect(f"{reverse('sign-in')}?{onward}")

    def admin_view(self, view: Callable[..., Any], cacheable: bool = False) -> Callable[..., Any]:
        @wraps(view)
        def for_every_org(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
            try:
                with across_orgs("the operators' admin"), unit():
                    response = view(request, *args, **kwargs)
                    if isinstance(response, SimpleTemplateResponse):
                        response.render()
                    return response
            except Problem as problem:
                messages.error(request, problem.message)
                return redirect(request.get_full_path())

        return super().admin_view(for_every_org, cacheable)

    def operator_view(self, view: Callable[..., Any]) -> Callable[..., Any]:
        """For a page that calls the network: it enters an org and opens its units by itself."""
        return super().admin_view(view)


site = OperatorSite(name="admin")
register = partial(admin.register, site=site)


@contextmanager
def operator_in_org_of(request: HttpRequest, row: Model) -> Iterator[Person]:
    """Act on a row so that the change lands on its org's chain.

    A change to a row that is in no org lands on the chain of the installation's first org.
    """
    assert isinstance(request.user, User)
    org_id = row.pk if isinstance(row, Org) else getattr(row, "org_id", None)
    with tenant(org_id or Org.objects.earliest("created_at").id), across_orgs("an operator's edit"):
        yield Person(request.user, None)


class RecordAdmin(ModelAdmin):
    """What the platform wrote: there to read, never to edit."""

    ordering = ["-created_at"]
    list_select_related = True

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


class ConfigurationAdmin(ModelAdmin):
    save_with: Callable[..., Model]
    delete_with: Callable[..., None] | None = None
    list_select_related: Any = True

    def save_model(self, request: HttpRequest, obj: Model, form: Any, change: bool) -> None:
        with operator_in_org_of(request, obj) as actor:
            type(self).save_with(obj, actor=actor)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return obj is not None and type(self).delete_with is not None

    def delete_model(self, request: HttpRequest, obj: Model) -> None:
        delete = type(self).delete_with
        assert delete is not None
        with operator_in_org_of(request, obj) as actor:
            delete(obj, actor=actor)


class RevisionAdmin(ConfigurationAdmin):
    """Rows that never change: each edit is added as the next one."""

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False
