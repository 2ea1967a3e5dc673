"""The admin's pages for connecting a service. They call out, so they hold no transaction."""

from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect

from apps.core.errors import Problem
from apps.core.tenancy import tenant
from apps.integrations import connections, unbinding
from apps.integrations.contract import services
from apps.integrations.forms import FORMS, BindForm, CheckForm, ConnectForm, MapForm
from apps.integrations.models import Connection
from apps.orgs.administrator import Administrator
from apps.orgs.adminsite import page, site


@site.calling_out
def connect_page(request: HttpRequest) -> HttpResponse:
    name = request.GET.get("service", "")
    if name not in services:
        return page(request, "connect", title="Connect", services=[services[n] for n in services])
    service = services[name]
    asker, initial = Administrator.of(request), {"name": name, **request.GET.dict()}
    form = ConnectForm(service, asker.orgs(), request.POST or None, initial)
    if form.is_valid():
        given = {field: form.cleaned_data[field] for field in ("name", "url")}
        try:
            with tenant(org_id := UUID(form.cleaned_data["org"])):
                actor = asker.person_in(org_id)
                made = connections.connect(
                    actor=actor, service=name, credentials=form.credentials, **given
                )
                return _show(request, made.connection, webhook_secret=made.webhook_secret)
        except Problem as problem:
            form.add_error(None, problem.message)
    return page(request, "connect", title=f"Connect {service.title}", form=form)


@site.calling_out
def connection_page(request: HttpRequest, connection_id: UUID) -> HttpResponse:
    connection = get_object_or_404(Connection, id=connection_id)
    actor = Administrator.of(request).person_in(connection.org_id)
    with tenant(connection.org_id):
        if request.method != "POST":
            return _show(request, connection)
        name = request.POST.get("form", "")
        form = FORMS.get(name, CheckForm)(connection, request.POST)
        try:
            if form.is_valid():
                done, *warnings = form.carry_out(actor)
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
    return page(request, "connection", **context | more)
