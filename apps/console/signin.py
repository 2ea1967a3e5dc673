"""Signing in by a link, and knowing which org a signed-in person is looking at."""

import re
from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_GET, require_POST

from apps.console.accounts import entering, factors, overview, passwords, sso
from apps.core.errors import NotFound
from apps.core.tenancy import tenant
from apps.orgs.access import Person
from apps.orgs.models import SignInLink, User
from apps.orgs.proofs import Proof
from apps.orgs.selectors import CHOSEN_ORG, memberships_of
from apps.orgs.services import redeem_sign_in_link


@require_POST
def sign_out(request: HttpRequest) -> HttpResponse:
    entering.sign_out(request)
    return redirect("sign-in")


@require_GET
def follow_link(request: HttpRequest, token: str) -> HttpResponse:
    return _redeem(request, token, onward=request.GET.get("next", ""), command="login")


@require_GET
def follow_pairing_link(request: HttpRequest, token: str) -> HttpResponse:
    return _redeem(request, token, onward=reverse("devices"), command="pair")


@require_POST
def paste_link(request: HttpRequest) -> HttpResponse:
    """For an app on iOS's Home Screen: it has cookies of its own, and links open in Safari."""
    token = re.search(rf"{SignInLink.PREFIX}\w+", request.POST.get("link", ""))
    if token is None:
        messages.error(request, "That is not a sign-in link. Get one with `rensei pair`.")
        return redirect("sign-in")
    return _redeem(request, token[0], onward=request.POST.get("next", ""), command="pair")


def _redeem(request: HttpRequest, token: str, *, onward: str, command: str) -> HttpResponse:
    if member := redeem_sign_in_link(token):
        org = str(member.org_id)
        return entering.sign_in(request, member.user, method="link", onward=onward, org=org)
    onward = entering.on_this_site(onward)
    if request.user.is_authenticated:
        return redirect(onward)
    messages.error(request, f"That link is used or too old. Get another with `rensei {command}`.")
    return redirect(reverse("sign-in", query={"next": onward}))


@require_POST
@login_required
def switch_org(request: HttpRequest) -> HttpResponse:
    request.session[CHOSEN_ORG] = request.POST.get("org", "")[:36]
    return redirect("runs")


def _reloading_once_signed_out(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """A poll would follow the redirect, and put the sign-in form in the middle of its page."""

    @wraps(view)
    def respond(request: HttpRequest, **arguments: Any) -> HttpResponse:
        if "HX-Request" in request.headers and not request.user.is_authenticated:
            return HttpResponse(headers={"HX-Refresh": "true"})
        return view(request, **arguments)

    return respond


def _ask_for_more(request: HttpRequest) -> HttpResponse:
    if "HX-Request" in request.headers:
        return HttpResponse(headers={"HX-Refresh": "true"})
    return redirect(reverse("account", query={"next": request.get_full_path()}))


def for_members(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """Call a view as a `Person`, inside their org. A link into another of their orgs works too."""

    @_reloading_once_signed_out
    @login_required
    @wraps(view)
    def as_a_member(request: HttpRequest, **arguments: Any) -> HttpResponse:
        assert isinstance(request.user, User)
        members = memberships_of(request.user)
        members.sort(key=lambda member: str(member.org_id) != request.session.get(CHOSEN_ORG))
        request.memberships = members  # type: ignore[attr-defined]
        message = "You are not a member of any organisation. Ask an org's admin to invite you."
        proof = Proof.of(request.session)
        for member in members:
            if not proof.admits(member):
                if member is members[0]:
                    return _ask_for_more(request)
                message += " Another of your orgs needs more of your sign-in: see your account."
                continue
            request.member = member  # type: ignore[attr-defined]
            try:
                with tenant(member.org_id):
                    return view(request, Person.of(member), **arguments)
            except NotFound as missing:
                message = missing.message
        request.member = None  # type: ignore[attr-defined]
        return render(request, "console/missing.html", {"message": message}, status=404)

    return as_a_member


urlpatterns = [
    *factors.urlpatterns,
    *overview.urlpatterns,
    *passwords.urlpatterns,
    *sso.urlpatterns,
    path("sign-in/<slug:token>", follow_link, name="sign-in-link"),
    path("sign-in/pasted/", paste_link, name="paste-link"),
    path("pair/<slug:token>", follow_pairing_link, name="pairing-link"),
    path("sign-out/", sign_out, name="sign-out"),
    path("admin/logout/", sign_out),
    path("org", switch_org, name="switch-org"),
]
