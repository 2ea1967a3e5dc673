"""The one way in, whatever a person showed first, and the one way out."""

import time

from allauth.account.adapter import get_adapter
from allauth.account.utils import perform_login
from django.contrib import auth
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from apps.console.push.subscriptions import unsubscribe
from apps.core.wakeups import wake
from apps.orgs import accounts
from apps.orgs.models import User
from apps.orgs.proofs import Proof, authenticator_of
from apps.orgs.selectors import CHOSEN_ORG


def on_this_site(onward: str) -> str:
    return onward if get_adapter().is_safe_url(onward) else "/"


def sign_in(
    request: HttpRequest, user: User, *, method: str, onward: str, org: str = "", identity: str = ""
) -> HttpResponse:
    """If they have an authenticator, allauth asks for a code before it calls `arrive`."""
    onward = on_this_site(onward)
    if request.user == user and Proof.of(request.session).has_code_of(user):
        accounts.note(user, "member.signed_in", method=method, second_factor="earlier")
        return _enter(request, org=org, onward=onward)
    if request.user != user or authenticator_of(user).exists():
        sign_out(request)
    how = {"method": method, "org": org, "identity": identity}
    return perform_login(request, user, redirect_url=onward, signal_kwargs=how)


def arrive(
    request: HttpRequest, user: User, *, onward: str, org: str, identity: str, **how: str
) -> HttpResponse:
    accounts.note(user, "member.signed_in", actor=None, **how)
    proof = Proof.of(request.session)
    proof.at = time.time()
    proof.keep_in(request.session)
    if "second_factor" in how:
        keep_code(request, user)
    if identity:
        keep_identity(request, identity)
    return _enter(request, org=org, onward=onward)


def _enter(request: HttpRequest, *, org: str, onward: str) -> HttpResponse:
    if org:
        request.session[CHOSEN_ORG] = org
    return redirect(onward)


def keep_code(request: HttpRequest, user: User) -> None:
    proof = Proof.of(request.session)
    proof.at, proof.authenticator = time.time(), authenticator_of(user).get().id
    proof.keep_in(request.session)


def keep_identity(request: HttpRequest, identity_id: str) -> None:
    proof = Proof.of(request.session)
    proof.identities = sorted({*proof.identities, identity_id})
    proof.keep_in(request.session)


def sign_out(request: HttpRequest) -> None:
    user, browser = request.user, sign_in_of(request)
    auth.logout(request)
    if isinstance(user, User):
        accounts.note(user, "member.signed_out")
        wake(user.id)  # Open terminals look at their access again.
        unsubscribe(user, sign_in=browser)


def sign_in_of(request: HttpRequest) -> str:
    """What tells this browser from the person's others."""
    return request.session.session_key or ""
