"""The admin. Operators see every org, and an org's admins their own. Writes go through services."""

import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial, wraps
from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied, ValidationError
from django.db.models import Model
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.response import SimpleTemplateResponse, TemplateResponse
from django.urls import reverse
from django.utils.http import urlencode
from unfold.admin import ModelAdmin
from unfold.sites import UnfoldAdminSite

from apps.core.errors import Forbidden, Problem, Refusal
from apps.core.isolation import RowLevelSecurity
from apps.core.unit import unit
from apps.orgs.access import Person
from apps.orgs.administrator import Administrator
from apps.orgs.adminmenu import menu
from apps.orgs.models import Org, User

View = Callable[..., Any]

_NEVER_SHOWN = re.compile(r"ciphertext|encrypted|private_key|(token|sign_in)_hash|^credential")
_NOT_AN_ADMIN = "Only an org's admins can open this. Ask one, or choose another org in the console."
_NOT_ALLOWED = "That is either a record, which nobody edits, or an operator's to do."


class Site(UnfoldAdminSite):
    index_title = "Admin"

    def has_permission(self, request: HttpRequest) -> bool:
        if not request.user.is_authenticated:
            return False
        administrator = Administrator.of(request)
        return administrator.may_enter and administrator.meets_sign_in_rules

    def login(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        onward = urlencode({"next": request.GET.get("next", reverse("admin:index"))})
        return redirect(f"{reverse('sign-in')}?{onward}")

    def each_context(self, request: HttpRequest) -> dict[str, Any]:
        context = super().each_context(request)
        return context | {"menu": menu(context["available_apps"], request.path)}

    def password_change(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        """Django's own form puts no limit on guesses at the old password."""
        return redirect("account_change_password")

    def admin_view(self, view: View, cacheable: bool = False) -> View:
        @wraps(view)
        def in_one_unit(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
            with unit():
                return _rendered(view(request, *args, **kwargs))

        return self.calling_out(in_one_unit, cacheable)

    def calling_out(self, view: View, cacheable: bool = False) -> View:
        """For a page that calls the network, and so opens its units by itself."""
        guarded = super().admin_view(view, cacheable)

        @wraps(guarded)
        def in_scope(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
            if not request.user.is_authenticated:
                return guarded(request, *args, **kwargs)
            if not Administrator.of(request).may_enter:
                return _turn_down(request, Forbidden("org_admin_required", _NOT_AN_ADMIN))
            if not self.has_permission(request):
                return redirect(reverse("account", query={"next": request.get_full_path()}))
            try:
                with Administrator.of(request).scope():
                    response = _rendered(guarded(request, *args, **kwargs))
            except PermissionDenied:
                return _turn_down(request, Forbidden("not_allowed", _NOT_ALLOWED))
            except Problem as problem:
                if request.method != "POST":
                    return _turn_down(request, problem)
                _record(request, problem)
                messages.error(request, problem.message)
                return redirect(request.get_full_path())
            _record(request, Administrator.of(request).turned_down)
            return response

        return in_scope


def _rendered(response: HttpResponse) -> HttpResponse:
    return response.render() if isinstance(response, SimpleTemplateResponse) else response


def _record(request: HttpRequest, problem: Problem | None) -> None:
    """A service cannot record a refusal here, since the page's unit rolls back around it."""
    if isinstance(problem, Refusal) and request.resolver_match:
        attempted = f"admin.{request.resolver_match.url_name or 'page'}"
        Administrator.of(request).record(problem, attempted=attempted)


def _turn_down(request: HttpRequest, problem: Problem) -> HttpResponse:
    _record(request, problem)
    context = {"message": problem.message, "may_enter": site.has_permission(request)}
    return render(request, "admin/refused.html", context, status=problem.status)


site = Site(name="admin")
register = partial(admin.register, site=site)


def page(request: HttpRequest, name: str, **context: Any) -> HttpResponse:
    """One of the admin's pages that belong to no model."""
    context = site.each_context(request) | context
    return TemplateResponse(request, f"admin/{name}.html", context).render()


def is_operator(request: HttpRequest) -> bool:
    return Administrator.of(request).is_operator


def acting_on(request: HttpRequest, row: Model) -> AbstractContextManager[Person]:
    """Act on a row so that the change, or its refusal, lands on its org's chain."""
    org_id = row.pk if isinstance(row, Org) else getattr(row, "org_id", None)
    return Administrator.of(request).acting_in(org_id)


def _is_isolated(model: Any) -> bool:
    return any(isinstance(each, RowLevelSecurity) for each in model._meta.constraints)


class _ConfinedAdmin(ModelAdmin):
    """Shows an org's admins only what row-level security holds, and nobody a key or its hash."""

    only_operators_see = False
    list_select_related: Any = True

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return is_operator(request) or (_is_isolated(self.model) and not self.only_operators_see)

    def has_module_permission(self, request: HttpRequest) -> bool:
        return self.has_view_permission(request)

    def _shown(self, request: HttpRequest, names: Sequence[Any]) -> list[Any]:
        implied = () if is_operator(request) else ("org",)
        return [n for n in names if n not in implied and not _NEVER_SHOWN.search(str(n))]

    def get_list_display(self, request: HttpRequest) -> list[Any]:
        return self._shown(request, super().get_list_display(request))

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> list[Any]:
        return [
            (title, {**options, "fields": self._shown(request, options["fields"])})
            for title, options in super().get_fieldsets(request, obj)
        ]

    def lookup_allowed(self, lookup: str, value: str, request: Any = None) -> bool:
        """Filtering by a field would give it away, a letter at a time."""
        return not _NEVER_SHOWN.search(lookup) and super().lookup_allowed(lookup, value, request)

    def get_field_queryset(self, db: Any, db_field: Any, request: HttpRequest) -> Any:
        model = db_field.related_model
        if is_operator(request) or _is_isolated(model):
            return super().get_field_queryset(db, db_field, request)
        if model is User:
            return User.objects.filter(memberships__org=Administrator.of(request).org)
        return model._default_manager.none()

    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> Any:
        entries = reverse("admin:audit_entry_changelist")
        return redirect(f"{entries}?{urlencode({'data__id': object_id})}")

    def _log_nothing(self, *args: Any, **kwargs: Any) -> None:
        """The chain is the history. Django's own log has no org, so nothing could confine it."""

    log_addition = log_change = log_deletions = _log_nothing


class RecordAdmin(_ConfinedAdmin):
    """What the platform wrote: there to read, never to edit."""

    ordering = ["-created_at"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


class ConfigurationAdmin(_ConfinedAdmin):
    """The services hold the rules. The options here only hide what they would refuse."""

    save_with: Callable[..., Model]
    delete_with: Callable[..., None] | None = None
    only_operators_write = False
    operator_fields: Sequence[str] = ()

    def _may_write(self, request: HttpRequest, obj: Any = None) -> bool:
        is_system_row = obj is not None and getattr(obj, "org_id", None) is None
        is_theirs = not (self.only_operators_write or is_system_row)
        return is_operator(request) or (is_theirs and self.has_view_permission(request))

    def has_add_permission(self, request: HttpRequest) -> bool:
        needs_operator = any(not self.opts.get_field(name).blank for name in self.operator_fields)
        return is_operator(request) if needs_operator else self._may_write(request)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self._may_write(request, obj)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return bool(obj and type(self).delete_with) and self._may_write(request, obj)

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        withheld = () if is_operator(request) else self.operator_fields
        return [*super().get_readonly_fields(request, obj), *withheld]

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        """A form that its service turns down comes back as it was filled in, with the reason."""
        try:
            with unit():
                return super().changeform_view(request, *args, **kwargs)
        except Problem as problem:
            Administrator.of(request).turned_down = problem
            return super().changeform_view(request, *args, **kwargs)

    def get_form(self, request: HttpRequest, obj: Any = None, **options: Any) -> Any:
        form = super().get_form(request, obj, **options)
        if (problem := Administrator.of(request).turned_down) is None:
            return form

        def clean(form: Any) -> None:
            raise ValidationError(problem.message)

        return type(form.__name__, (form,), {"clean": clean})

    def save_model(self, request: HttpRequest, obj: Model, form: Any, change: bool) -> None:
        with acting_on(request, obj) as actor:
            type(self).save_with(obj, actor=actor)

    def delete_model(self, request: HttpRequest, obj: Model) -> None:
        delete = type(self).delete_with
        assert delete is not None
        with acting_on(request, obj) as actor:
            delete(obj, actor=actor)


class RevisionAdmin(ConfigurationAdmin):
    """Rows that never change: each edit is added as the next one."""

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False
