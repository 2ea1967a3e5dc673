"""A person's own account. It shows nothing of an org, so it opens whatever their rules ask."""

from dataclasses import dataclass

from allauth.account.utils import get_next_redirect_url
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from apps.orgs.models import IdentityProvider, Member, User
from apps.orgs.proofs import Proof, authenticator_of, has_identity
from apps.orgs.selectors import memberships_of
from apps.orgs.sso import provider_of

SIGN_IN_AGAIN = "That needs a sign-in from the last 15 minutes. Sign out, and sign in again."


@dataclass(frozen=True)
class SingleSignOn:
    provider: IdentityProvider
    is_linked: bool
    is_confirmed: bool


def onward_of(request: HttpRequest) -> str:
    return get_next_redirect_url(request) or ""


def _single_sign_ons(members: list[Member], proof: Proof) -> list[SingleSignOn]:
    return [
        SingleSignOn(provider, has_identity(member), proof.is_vouched_for(member))
        for member in members
        if (provider := provider_of(member.org.slug))
    ]


@never_cache
@require_GET
@login_required
def account(request: HttpRequest) -> HttpResponse:
    user = request.user
    assert isinstance(user, User)
    request.memberships = members = memberships_of(user)  # type: ignore[attr-defined]
    proof = Proof.of(request.session)
    context = {
        "next": onward_of(request),
        "has_authenticator": authenticator_of(user).exists(),
        "has_code": proof.has_code_of(user),
        "code_required_by": [member.org for member in members if member.org.requires_mfa],
        "admin_is_closed": user.is_operator and not proof.admits_operator(user),
        "single_sign_ons": _single_sign_ons(members, proof),
    }
    return render(request, "console/account/overview.html", context)


urlpatterns = [path("account/", account, name="account")]
