"""The page behind an invitation's link. Opening it changes nothing, so a preview cannot use it."""

from django.contrib import auth, messages
from django.contrib.auth.forms import UserCreationForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from apps.core.errors import Problem
from apps.core.tenancy import tenant
from apps.orgs import invitations
from apps.orgs.access import Person
from apps.orgs.models import Invitation, User
from apps.orgs.selectors import CHOSEN_ORG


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
    form = AccountForm(request.POST if is_posted else None)
    try:
        if is_posted and isinstance(request.user, User):
            return _accept(request, invitation, request.user)
        if form.is_valid():
            return _accept(request, invitation, form.save(commit=False))
    except Problem as problem:
        messages.error(request, problem.message)
    return render(request, "console/join.html", {"invitation": invitation, "form": form})


def _accept(request: HttpRequest, invitation: Invitation, user: User) -> HttpResponse:
    with tenant(invitation.org_id):
        invitations.accept_invitation(invitation, actor=Person(user, None))
    if not request.user.is_authenticated:
        auth.login(request, user)
    request.session[CHOSEN_ORG] = str(invitation.org_id)
    messages.success(request, f"You have joined {invitation.org}.")
    return redirect("runs")


urlpatterns = [path("join/<slug:token>", join, name="join")]
