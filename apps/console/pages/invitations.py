"""The page behind an invitation's link. Opening it changes nothing, so a preview cannot use it."""

from django.contrib import messages
from django.contrib.auth.forms import UserCreationForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from apps.console.accounts import entering
from apps.console.accounts.sso import leave_for
from apps.core.errors import Problem
from apps.core.tenancy import tenant
from apps.orgs import invitations
from apps.orgs.access import Person
from apps.orgs.models import Invitation, User
from apps.orgs.selectors import CHOSEN_ORG
from apps.orgs.sso import provider_of


class AccountForm(UserCreationForm):
    class Meta:
        model = User
        fields = ["username"]


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def join(request: HttpRequest, token: str) -> HttpResponse:
    if (invitation := invitations.open_invitation(token)) is None:
        return render(request, "console/join.html", {"closed": invitations.CLOSED}, status=404)
    is_posted = request.method == "POST"
    by_sso = "sso" in request.POST
    form = AccountForm(request.POST if is_posted and not by_sso else None)
    try:
        if is_posted and isinstance(request.user, User):
            return _accept(request, invitation, request.user)
        if by_sso:
            return leave_for(request, invitation.org.slug, invitation=str(invitation.id))
        if form.is_valid():
            return _accept(request, invitation, form.save(commit=False))
    except Problem as problem:
        messages.error(request, problem.message)
    context = {"invitation": invitation, "form": form, "provider": provider_of(invitation.org.slug)}
    return render(request, "console/join.html", context)


def _accept(request: HttpRequest, invitation: Invitation, user: User) -> HttpResponse:
    with tenant(invitation.org_id):
        invitations.accept_invitation(invitation, actor=Person(user, None))
    messages.success(request, f"You have joined {invitation.org}.")
    if not request.user.is_authenticated:
        return entering.sign_in(request, user, method="invitation", onward="/")
    request.session[CHOSEN_ORG] = str(invitation.org_id)
    return redirect("runs")


urlpatterns = [path("join/<slug:token>", join, name="join")]
