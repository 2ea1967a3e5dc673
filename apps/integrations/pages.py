"""The admin's pages for connecting a service. They call out, so they hold no transaction."""

from typing import Any
from uuid import UUID

from django import forms
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from unfold import widgets

from apps.core.errors import NotFound, Problem
from apps.core.tenancy import across_orgs, tenant
from apps.integrations import connections, selectors
from apps.integrations.contract import Service, services
from apps.integrations.models import Binding, Connection
from apps.integrations.services import Wish, bind, map_person
from apps.orgs.access import Person
from apps.orgs.adminsite import site
from apps.orgs.models import Org, User
from apps.orgs.selectors import usable_members
from apps.projects.models import DEFAULT_ENVIRONMENT
from apps.workflows.intake import Order


def _text(help_text: str = "", **options: Any) -> forms.CharField:
    usual = {"required": False, "widget": widgets.UnfoldAdminTextInputWidget}
    return forms.CharField(help_text=help_text, **usual | options)


def _choice(choices: Any) -> forms.ChoiceField:
    return forms.ChoiceField(choices=choices, widget=widgets.UnfoldAdminSelectWidget)


class ConnectForm(forms.Form):
    def __init__(self, service: Service, data: Any, initial: Any) -> None:
        super().__init__(data, initial=initial)
        with across_orgs("an operator chooses an org"):
            self.fields["org"] = _choice([(str(org.id), org.name) for org in Org.objects.all()])
        self.fields["name"] = _text("A name that is in use is given the new credential.")
        self.fields["url"] = _text(
            f"Empty is {service.default_url}." if service.default_url else ""
        )
        for field in service.fields:
            # A text area is never filled in again, and keeps the line ends of a private key.
            widget = _Unrepeated if field.secret else widgets.UnfoldAdminTextInputWidget
            self.fields[f"part_{field.name}"] = _text(field.help, label=field.name, widget=widget)

    @property
    def credentials(self) -> dict[str, str]:
        parts = {name: self.cleaned_data[name] for name in self.fields if name.startswith("part_")}
        return {name.removeprefix("part_"): value for name, value in parts.items()}


class _Unrepeated(widgets.UnfoldAdminTextareaWidget):
    def __init__(self) -> None:
        super().__init__({"rows": 1, "autocomplete": "off", "spellcheck": "false"})

    def format_value(self, value: Any) -> None:
        return None


class BindForm(forms.Form):
    place = _text("Its key or name, from the list.", required=True)
    project = _text("A project's slug. A repository can do without, and gets its own.")
    environment = _text(initial=DEFAULT_ENVIRONMENT, required=True)
    test_command = _text("Empty leaves it as it is.")
    labels = _text("Only tickets with one of these labels, separated by commas.")
    components = _text("Only tickets with one of these components.")

    def wish(self) -> Wish:
        given = self.cleaned_data
        order = Order(
            title="",
            project=given["project"],
            environment=given["environment"],
            test_command=given["test_command"] or None,
        )
        labels, components = (
            [name.strip() for name in given[field].split(",") if name.strip()] or None
            for field in ("labels", "components")
        )
        return Wish(given["place"], order, labels=labels, components=components)


class MapForm(forms.Form):
    handle = _text("Their user name or email address in the service.", required=True)
    member = _text("Their user name here. Empty is you.")


def _operator_in(org_id: UUID | str, request: HttpRequest) -> Person:
    assert isinstance(request.user, User)
    return Person(request.user, usable_members().filter(org_id=org_id, user=request.user).first())


def _page(request: HttpRequest, name: str, **context: Any) -> HttpResponse:
    return TemplateResponse(
        request, f"admin/{name}.html", site.each_context(request) | context
    ).render()


@site.operator_view
def connect_page(request: HttpRequest) -> HttpResponse:
    name = request.GET.get("service", "")
    if name not in services:
        return _page(request, "connect", title="Connect", services=[services[n] for n in services])
    service = services[name]
    form = ConnectForm(service, request.POST or None, {"name": name, **request.GET.dict()})
    if form.is_valid():
        given = {field: form.cleaned_data[field] for field in ("name", "url")}
        try:
            with tenant(org_id := form.cleaned_data["org"]):
                actor = _operator_in(org_id, request)
                made = connections.connect(
                    actor=actor, service=name, credentials=form.credentials, **given
                )
                return _show(request, made.connection, webhook_secret=made.webhook_secret)
        except Problem as problem:
            form.add_error(None, problem.message)
    return _page(request, "connect", title=f"Connect {service.title}", form=form)


@site.operator_view
def connection_page(request: HttpRequest, connection_id: UUID) -> HttpResponse:
    try:
        connection = selectors.connection_at(connection_id)
    except NotFound:
        raise Http404 from None
    with tenant(connection.org_id):
        if request.method != "POST":
            return _show(request, connection)
        posted = {"bind_form": BindForm(request.POST), "map_form": MapForm(request.POST)}
        form = posted.get(name := request.POST.get("form", ""))
        try:
            if form is None or form.is_valid():
                _carry_out(request, connection, form)
                return redirect(request.path)
        except Problem as problem:
            messages.error(request, problem.message)
            connection.refresh_from_db()
        return _show(request, connection, **({name: form} if form else {}))


def _carry_out(request: HttpRequest, connection: Connection, form: forms.Form | None) -> None:
    actor = _operator_in(connection.org_id, request)
    if isinstance(form, BindForm):
        bound = bind(connection, form.wish(), actor=actor)
        messages.success(request, f"{bound.place.name} is bound to {bound.environment}.")
        for warning in bound.warnings:
            messages.warning(request, warning)
    elif isinstance(form, MapForm):
        messages.success(request, f"{map_person(connection, actor=actor, **form.cleaned_data)}.")
    else:
        service, name = connection.service, connection.name
        connections.connect(actor=actor, service=service, name=name, credentials={})
        messages.success(request, "The credential works.")


def _show(request: HttpRequest, connection: Connection, **more: Any) -> HttpResponse:
    service, places = services[connection.service], []
    if connection.status == "ok":
        try:
            places = list(service.places(connection))
        except Problem as problem:
            messages.error(request, problem.message)
    context = {
        "title": f"{service.title}: {connection}",
        "connection": connection,
        "service": service,
        "install_url": service.install_url(connection),
        "places": places,
        "bindings": Binding.objects.filter(source__connection=connection),
        "bind_form": BindForm(),
        "map_form": MapForm(),
    }
    return _page(request, "connection", **context | more)
