"""The mail server that the settings name."""

import smtplib
import ssl
from contextlib import closing, suppress
from dataclasses import dataclass, field
from email.message import EmailMessage
from email.utils import parseaddr
from urllib.parse import unquote, urlsplit

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured, ValidationError
from django.core.validators import validate_email

from apps.core.errors import Problem, Unavailable
from apps.core.text import one_line

_PORTS = {"smtp": 25, "smtp+tls": 587, "smtps": 465}
_TIMEOUT_SECONDS = 20


@dataclass(frozen=True)
class Server:
    scheme: str
    host: str
    port: int
    user: str
    password: str = field(repr=False)

    def send(self, mail: EmailMessage) -> None:
        """Raises `Unavailable` if another try may work, and a plain `Problem` if none will."""
        try:
            with closing(self._connect()) as session:
                if self.scheme == "smtp+tls":
                    session.starttls(context=ssl.create_default_context())
                if self.user:
                    session.login(self.user, self.password)
                session.send_message(mail)
                with suppress(OSError):  # The mail has been taken, and must not be sent again.
                    session.quit()
        except OSError as error:
            said = one_line(str(error) or type(error).__name__, 300)
            if _is_final(error):
                raise Problem("mail_refused", f"{self.host} refused the mail: {said}") from None
            raise Unavailable(
                f"Mail cannot be sent through {self.host}:{self.port} ({said}). "
                "Check RENSEI_EMAIL_URL. We keep trying."
            ) from None

    def _connect(self) -> smtplib.SMTP:
        if self.scheme == "smtps":
            context = ssl.create_default_context()
            return smtplib.SMTP_SSL(self.host, self.port, timeout=_TIMEOUT_SECONDS, context=context)
        return smtplib.SMTP(self.host, self.port, timeout=_TIMEOUT_SECONDS)


def _is_final(error: OSError) -> bool:
    """A refusal of the login or the sender is not: an operator can put that right."""
    if isinstance(error, smtplib.SMTPRecipientsRefused):
        return all(code >= 500 for code, _ in error.recipients.values())
    return isinstance(error, smtplib.SMTPDataError) and error.smtp_code >= 500


def configured_server() -> Server | None:
    """None if mail is off."""
    if not settings.RENSEI_EMAIL_URL:
        return None
    server = _parse(settings.RENSEI_EMAIL_URL)
    try:
        validate_email(parseaddr(settings.RENSEI_EMAIL_FROM)[1])
    except ValidationError:
        raise ImproperlyConfigured(
            "RENSEI_EMAIL_FROM is not an address. Set it to one like `Rensei <rensei@example.com>`."
        ) from None
    return server


def _parse(text: str) -> Server:
    """The error repeats none of the URL, which may hold a password."""
    with suppress(ValueError):
        url = urlsplit(text)
        rest = url.path[1:] + url.query + url.fragment
        if url.scheme in _PORTS and url.hostname and not rest:
            login = unquote(url.username or ""), unquote(url.password or "")
            return Server(url.scheme, url.hostname, url.port or _PORTS[url.scheme], *login)
    raise ImproperlyConfigured(
        "RENSEI_EMAIL_URL is not of the form SCHEME://[USER:PASSWORD@]HOST[:PORT]. "
        "Use smtp, smtp+tls or smtps, and percent-encode the user and the password."
    )
