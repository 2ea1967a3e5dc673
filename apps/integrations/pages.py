"""The admin's pages for connecting a service. They call out, so they hold no transaction."""

from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse

from apps.core.errors import NotFound, Problem
from apps.core.tenancy import tenant
from apps.integrations import connections, selectors, unbinding
from apps.integrations.contract import services
from apps.integrations.forms import FORMS, BindForm, CheckForm, ConnectForm, MapForm
from apps.integrations.models import Connection
from apps.orgs.access import Person
from apps.orgs.adminsite import site
from apps.orgs.models import User
from apps.orgs.selectors import usable_members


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
        name = request.POST.get("form", "")
        form = FORMS.get(name, CheckForm)(connection, request.POST)
        try:
            if form.is_valid():
                done, *warnings = form.carry_out(_operator_in(connection.org_id, request))
                messages.success(request, done)
                for warning in warnings:
                    messages.warning(request, warning)
                return redirect(request.path)
        except Problem as problem:
            messages.error(request, problem.message)
            connection.refresh_from_db()
        return _show(request, connection, **({name: form} if name in FORMS else {}))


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
        "ties": unbinding.ties_of(connection),
        "is_forge": bool(service.forge),
        "takes_people": bool(service.handle_advice),
        "bind_form": BindForm(connection),
        "map_form": MapForm(connection),
    }
    return _page(request, "connection", **context | more)
