"""The pages of single sign-on: to sign in, to accept an invitation, and to link or confirm."""

from allauth.account.adapter import get_adapter
from allauth.core.ratelimit import consume
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_POST

from apps.console.accounts import entering
from apps.console.accounts.oidc import Claims, RelyingParty
from apps.console.accounts.overview import SIGN_IN_AGAIN, onward_of
from apps.core.errors import Forbidden, Invalid, Problem
from apps.core.tenancy import tenant
from apps.core.text import storable
from apps.orgs import accounts, sso
from apps.orgs.access import Person
from apps.orgs.models import IdentityProvider, Invitation, User
from apps.orgs.proofs import Proof, authenticator_of
from apps.orgs.selectors import CHOSEN_ORG, usable_members


def leave_for(request: HttpRequest, slug: str, **purpose: str) -> HttpResponse:
    """With a page, since our `form-action` policy lets no form redirect to another site."""
    if not consume(request, action="login"):
        raise Problem("too_many", "Too many sign-ins from your address. Wait a minute.")
    provider = _provider_of(slug)
    url = RelyingParty(request, provider).begin(onward=onward_of(request), purpose=purpose)
    response = render(request, "console/account/leaving.html", {"provider": provider, "url": url})
    response["Refresh"] = f"0; url={url}"
    return response


def _provider_of(slug: str) -> IdentityProvider:
    if (provider := sso.provider_of(storable(slug).strip())) is None:
        raise Invalid("no_sso", "No organisation of that name has single sign-on. Ask your admin.")
    return provider


def _turned_down(request: HttpRequest, problem: Problem) -> HttpResponse:
    messages.error(request, problem.message)
    return redirect("account" if request.user.is_authenticated else "sign-in")


@require_POST
def start(request: HttpRequest) -> HttpResponse:
    try:
        return leave_for(request, request.POST.get("org", ""))
    except Problem as problem:
        return _turned_down(request, problem)


@never_cache
@require_GET
def callback(request: HttpRequest, slug: str) -> HttpResponse:
    try:
        provider = _provider_of(slug)
        claims, onward, purpose = RelyingParty(request, provider).finish()
        with tenant(provider.org_id):
            if isinstance(request.user, User):
                _confirm(request, request.user, provider, claims)
                return redirect(onward or reverse("account"))
            if invitation_id := purpose.get("invitation"):
                _join(Invitation.objects.get(id=invitation_id), provider, claims)
            return _sign_in(request, provider, claims, onward=onward)
    except Problem as problem:
        return _turned_down(request, problem)


def _sign_in(
    request: HttpRequest, provider: IdentityProvider, claims: Claims, *, onward: str
) -> HttpResponse:
    if (identity := provider.identities.filter(subject=claims.sub).first()) is None:
        raise Forbidden(
            "not_linked",
            f"That {provider} account is linked to nobody here. Open your invitation, or sign "
            "in another way and link it on your account's page.",
        )
    member = identity.member
    try:
        if not usable_members().filter(id=member.id).exists():
            raise Forbidden("inactive", "Your access has ended. Ask one of the org's admins.")
        sso.claim_account(member)
    except Forbidden as refusal:
        accounts.note_failed_sign_in(member.user, reason=refusal.code)
        raise
    where = {"org": str(member.org_id), "identity": str(identity.id)}
    return entering.sign_in(request, member.user, method="sso", onward=onward, **where)


def _join(invitation: Invitation, provider: IdentityProvider, claims: Claims) -> None:
    names = [claims.preferred_username, claims.verified_email, "user"]
    user = User(username=get_adapter().generate_unique_username(names), email=claims.verified_email)
    sso.join_with_identity(invitation, provider, actor=Person(user, None), subject=claims.sub)


def _confirm(request: HttpRequest, user: User, provider: IdentityProvider, claims: Claims) -> None:
    if (member := usable_members().filter(user=user).first()) is None:
        raise Forbidden("not_a_member", "You are no member of that organisation. Sign out first.")
    if (identity := provider.identities.filter(member=member, subject=claims.sub).first()) is None:
        proof = Proof.of(request.session)
        if not proof.is_recent or (authenticator_of(user).exists() and not proof.has_code_of(user)):
            raise Forbidden("sign_in_again", SIGN_IN_AGAIN)
        identity = sso.link_identity(provider, actor=Person.of(member), subject=claims.sub)
    accounts.note(user, "sso.confirmed", provider=provider.id)
    entering.keep_identity(request, str(identity.id))
    request.session[CHOSEN_ORG] = str(member.org_id)


urlpatterns = [
    path("sso/", start, name="sso"),
    path("sso/<slug:slug>/callback/", callback, name="sso-callback"),
]
