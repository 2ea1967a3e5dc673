"""Signing in, and knowing which org a signed-in person is looking at."""

import re
from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib import auth, messages
from django.contrib.auth.decorators import login_required
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.views import LoginView, LogoutView
from django.core.cache import cache
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.utils.http import url_has_allowed_host_and_scheme, urlencode
from django.views.decorators.http import require_GET, require_POST

from apps.console.push.subscriptions import unsubscribe
from apps.core.errors import NotFound
from apps.core.tenancy import tenant
from apps.core.text import digest
from apps.core.wakeups import wake
from apps.orgs.access import Person
from apps.orgs.models import SignInLink, User
from apps.orgs.selectors import CHOSEN_ORG, memberships_of
from apps.orgs.services import note_sign_in, redeem_sign_in_link

MAX_FAILED_SIGN_INS = 10
LOCKOUT_MINUTES = 15


class SignInForm(AuthenticationForm):
    def clean(self) -> dict[str, Any]:
        key = f"sign-in:{digest(self.cleaned_data.get('username', ''))}"
        cache.add(key, 0, LOCKOUT_MINUTES * 60)
        if cache.incr(key) > MAX_FAILED_SIGN_INS:
            raise ValidationError(
                f"Too many wrong passwords. Wait {LOCKOUT_MINUTES} minutes, or use `rensei login`."
            )
        cleaned = super().clean()
        if self.get_user():
            cache.delete(key)
        return cleaned


class SignInView(LoginView):
    form_class = SignInForm
    template_name = "console/sign_in.html"

    def form_valid(self, form: AuthenticationForm) -> HttpResponse:
        for member in memberships_of(form.get_user()):
            note_sign_in(member, method="password")
        return super().form_valid(form)


class SignOutView(LogoutView):
    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        user, sign_in = request.user, sign_in_of(request)
        response = super().post(request, *args, **kwargs)
        if isinstance(user, User):
            wake(user.id)  # Open terminals look at their access again.
            unsubscribe(user, sign_in=sign_in)
        return response


def sign_in_of(request: HttpRequest) -> str:
    """What tells this browser from the person's others."""
    return request.session.session_key or ""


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
    onward = (
        onward if onward.startswith("/") and url_has_allowed_host_and_scheme(onward, None) else "/"
    )
    if member := redeem_sign_in_link(token):
        auth.login(request, member.user)
        request.session[CHOSEN_ORG] = str(member.org_id)
    elif not request.user.is_authenticated:
        messages.error(
            request, f"That link is used or too old. Get another with `rensei {command}`."
        )
        return redirect(f"/sign-in/?{urlencode({'next': onward})}")
    return redirect(onward)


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
        for member in members:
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
    path("sign-in/", SignInView.as_view(), name="sign-in"),
    path("sign-in/<slug:token>", follow_link, name="sign-in-link"),
    path("sign-in/pasted/", paste_link, name="paste-link"),
    path("pair/<slug:token>", follow_pairing_link, name="pairing-link"),
    path("sign-out/", SignOutView.as_view(), name="sign-out"),
    path("admin/logout/", SignOutView.as_view()),
    path("org", switch_org, name="switch-org"),
]
