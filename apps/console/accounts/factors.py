"""The second factor: an authenticator app, and recovery codes."""

from typing import Any

from allauth.account.internal.decorators import login_stage_required
from allauth.mfa.base.forms import AuthenticateForm, ReauthenticateForm
from allauth.mfa.recovery_codes import views as recovery_codes
from allauth.mfa.totp import views as totp
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse, reverse_lazy
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from apps.console.accounts import entering
from apps.console.accounts.overview import SIGN_IN_AGAIN, onward_of
from apps.core.wakeups import wake
from apps.orgs import accounts
from apps.orgs.models import User
from apps.orgs.proofs import Proof, authenticator_of


# allauth's own views for these two import WebAuthn, which each process would pay for at its start.
@require_http_methods(["GET", "POST"])
@login_stage_required(stage="mfa_authenticate", redirect_urlname="sign-in")
def finish_signing_in(request: HttpRequest) -> HttpResponse:
    stage = request._login_stage  # type: ignore[attr-defined]
    form = AuthenticateForm(request.POST or None, user=stage.login.user)
    if not (form.user.is_active and authenticator_of(form.user).exists()):
        return stage.abort()
    if not _is_accepted(form):
        return render(request, "console/account/code.html", {"form": form})
    stage.login.signal_kwargs["second_factor"] = form.authenticator.type
    return stage.exit()


@never_cache
@require_http_methods(["GET", "POST"])
@login_required
def give_a_code(request: HttpRequest) -> HttpResponse:
    user = request.user
    assert isinstance(user, User)
    if not authenticator_of(user).exists():
        return redirect("account")
    if not _is_accepted(form := ReauthenticateForm(request.POST or None, user=user)):
        return render(request, "console/account/code.html", {"form": form})
    accounts.note(user, "mfa.confirmed", second_factor=form.authenticator.type)
    entering.keep_code(request, user)
    return redirect(onward_of(request) or reverse("account"))


def _is_accepted(form: Any) -> bool:
    if form.is_valid():
        form.save()
    elif form.has_error("code", "incorrect_code"):
        accounts.note_failed_sign_in(form.user, reason="wrong_code")
    return form.is_valid()


class _Recorded:
    entry_type: str
    request: Any

    def form_valid(self, form: Any) -> HttpResponse:
        with accounts.account_unit():
            accounts.note(self.request.user, self.entry_type)
            wake(self.request.user.id)
            return super().form_valid(form)  # type: ignore[misc]


class AddAuthenticator(_Recorded, totp.ActivateTOTPView):
    entry_type = "mfa.added"
    template_name = "console/account/add_authenticator.html"

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if request.user.is_authenticated and not Proof.of(request.session).is_recent:
            messages.error(request, SIGN_IN_AGAIN)
            return redirect("account")
        return super().dispatch(request, *args, **kwargs)

    def form_valid(self, form: Any) -> HttpResponse:
        response = super().form_valid(form)
        entering.keep_code(self.request, form.user)
        return response


class RemoveAuthenticator(_Recorded, totp.DeactivateTOTPView):
    entry_type = "mfa.removed"
    template_name = "console/account/remove_authenticator.html"
    success_url = reverse_lazy("account")


class ReplaceRecoveryCodes(_Recorded, recovery_codes.GenerateRecoveryCodesView):
    entry_type = "mfa.recovery_codes_replaced"
    template_name = "console/account/replace_codes.html"


_show_codes = recovery_codes.ViewRecoveryCodesView.as_view(
    template_name="console/account/recovery_codes.html"
)

urlpatterns = [
    path("sign-in/code/", finish_signing_in, name="mfa_authenticate"),
    path("account/code/", give_a_code, name="mfa_reauthenticate"),
    path("account/mfa/add/", never_cache(AddAuthenticator.as_view()), name="mfa_activate_totp"),
    path("account/mfa/remove/", RemoveAuthenticator.as_view(), name="mfa_deactivate_totp"),
    path("account/mfa/codes/", _show_codes, name="mfa_view_recovery_codes"),
    path("account/mfa/codes/new/", ReplaceRecoveryCodes.as_view(), name="replace-recovery-codes"),
]
