"""Signing in with a password, and changing it."""

from typing import Any

from allauth.account import views
from allauth.account.forms import LoginForm
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path, reverse_lazy

from apps.console.accounts import entering
from apps.orgs import accounts
from apps.orgs.access import Person
from apps.orgs.models import User


class SignInForm(LoginForm):
    def add_prefix(self, field_name: str) -> str:
        """The name under which browsers have saved it."""
        return "username" if field_name == "login" else field_name

    def clean_login(self) -> str:
        return User.normalize_username(super().clean_login())


class SignInView(views.LoginView):
    form_class = SignInForm
    template_name = "console/sign_in.html"

    def form_valid(self, form: SignInForm) -> HttpResponse:
        onward = self.get_success_url() or "/"
        return entering.sign_in(self.request, form.user, method="password", onward=onward)


class PasswordChangeView(views.PasswordChangeView):
    template_name = "console/account/password.html"
    success_url = reverse_lazy("account")

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        """A link or a provider must not be able to give an account a lasting way in."""
        if isinstance(request.user, User) and not request.user.has_usable_password():
            messages.error(request, "You have no password. An operator can give you one.")
            return redirect("account")
        return super().dispatch(request, *args, **kwargs)

    def form_valid(self, form: Any) -> HttpResponse:
        with accounts.account_unit():
            accounts.note_new_password(form.user, actor=Person(form.user, None))
            return super().form_valid(form)


_sign_in = SignInView.as_view()

urlpatterns = [
    path("sign-in/", _sign_in, name="sign-in"),
    path("sign-in/", _sign_in, name="account_login"),  # As allauth knows it.
    path("account/password/", PasswordChangeView.as_view(), name="account_change_password"),
]
