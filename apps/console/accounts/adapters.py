"""Where django-allauth asks us."""

from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.account.internal.stagekit import unstash_login
from allauth.mfa.adapter import DefaultMFAAdapter
from django.core.exceptions import SuspiciousOperation
from django.http import HttpRequest, HttpResponse
from django.utils.http import url_has_allowed_host_and_scheme

from apps.console.accounts import entering
from apps.core import crypto
from apps.orgs import accounts
from apps.orgs.models import User
from apps.orgs.proofs import AUTHENTICATORS, Proof, authenticator_of


class AccountAdapter(DefaultAccountAdapter):
    error_messages = DefaultAccountAdapter.error_messages | {
        "username_password_mismatch": "That username and password do not match. Try again.",
        "too_many_login_attempts": "Too many wrong passwords or codes. Wait 15 minutes.",
    }

    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def is_safe_url(self, url: str) -> bool:
        return url.startswith("/") and url_has_allowed_host_and_scheme(url, None)

    def get_login_stages(self) -> list[str]:
        return ["allauth.mfa.stages.AuthenticateStage"]

    def authentication_failed(self, request: HttpRequest, **credentials: str) -> None:
        if user := User.objects.filter(username=credentials["username"]).first():
            reason = "wrong_password" if user.is_active else "inactive"
            accounts.note_failed_sign_in(user, reason=reason)

    def post_login(self, request: HttpRequest, user: User, **login: Any) -> HttpResponse:
        return entering.arrive(
            request, user, onward=login["redirect_url"], **login["signal_kwargs"]
        )

    def is_reauthentication_required(self, **context: Any) -> bool:
        """Only a fresh code changes an authenticator or shows recovery codes."""
        user, proof = self.request.user, Proof.of(self.request.session)
        return authenticator_of(user).exists() and not (proof.is_recent and proof.has_code_of(user))


class MFAAdapter(DefaultMFAAdapter):
    error_messages = DefaultMFAAdapter.error_messages | {
        "incorrect_code": "That code is wrong or used. Wait for the next, or use a recovery code.",
    }

    def encrypt(self, text: str) -> str:
        return crypto.encrypt(f"{self._user().id} {text}".encode(), bound_to=AUTHENTICATORS)

    def decrypt(self, encrypted_text: str) -> str:
        owner, text = crypto.decrypt(encrypted_text, bound_to=AUTHENTICATORS).decode().split()
        if owner != str(self._user().id):
            raise SuspiciousOperation("An authenticator's secret was copied from another user.")
        return text

    def _user(self) -> User:
        """allauth does not say whose secret it is. It is only ever that of whoever is asking."""
        user = self.request.user
        return user if user.is_authenticated else unstash_login(self.request, peek=True).user

    def get_totp_label(self, user: User) -> str:
        return user.username

    def build_totp_svg(self, url: str) -> str:
        import segno

        return segno.make_qr(url).svg_inline(omitsize=True, light="#fff")
