"""Pairing a phone, notifications, and what a home-screen app needs."""

from datetime import timedelta
from typing import Any

import segno
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST
from django.views.generic import TemplateView

from apps.console.accounts.entering import sign_in_of
from apps.console.pairing import create_pairing
from apps.console.push import keys, subscriptions
from apps.console.push.endpoints import Endpoint
from apps.console.signin import for_members
from apps.core.errors import Problem
from apps.orgs.access import Person

# Notifications end with the sign-in, and Django's two weeks would end them unnoticed.
SIGN_IN_WITH_NOTIFICATIONS = timedelta(days=90)


@never_cache
@require_http_methods(["GET", "POST"])
@for_members
def devices(request: HttpRequest, person: Person) -> HttpResponse:
    context = {
        "push_key": keys.public_key(),
        "is_subscribed": subscriptions.is_subscribed(person, sign_in=sign_in_of(request)),
        **(_new_code(person) if request.method == "POST" else {}),
    }
    return render(request, "console/devices.html", context)


def _new_code(person: Person) -> dict[str, Any]:
    try:
        pairing = create_pairing(actor=person)
    except Problem as problem:
        return {"problem": problem.message}
    code = segno.make_qr(pairing.url).svg_inline(omitsize=True, light="#fff")
    return {"pairing": pairing, "code": code}


@require_POST
@for_members
def subscribe(request: HttpRequest, person: Person) -> HttpResponse:
    url, p256dh, auth = (request.POST.get(name, "") for name in ("endpoint", "p256dh", "auth"))
    try:
        endpoint = Endpoint.checked(url, p256dh=p256dh, auth=auth)
    except Problem as problem:
        messages.error(request, problem.message)
    else:
        subscriptions.subscribe(person.user, endpoint, sign_in=sign_in_of(request))
        request.session.set_expiry(SIGN_IN_WITH_NOTIFICATIONS)
    return redirect("devices")


@require_POST
@for_members
def unsubscribe(request: HttpRequest, person: Person) -> HttpResponse:
    subscriptions.unsubscribe(person.user, sign_in=sign_in_of(request))
    return redirect("devices")


# A worker's scope is the folder that it is served from, so it cannot be a static file.
service_worker = TemplateView.as_view(
    template_name="console/service_worker.js", content_type="text/javascript"
)

urlpatterns = [
    path("devices/", devices, name="devices"),
    path("devices/subscribe", subscribe, name="subscribe"),
    path("devices/unsubscribe", unsubscribe, name="unsubscribe"),
    path("offline/", TemplateView.as_view(template_name="console/offline.html"), name="offline"),
    path("service-worker.js", service_worker),
]
