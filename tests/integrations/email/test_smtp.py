import ipaddress
import ssl
from datetime import UTC, datetime, timedelta
from email import message_from_bytes, policy
from uuid import uuid4

import pytest
from aiosmtpd.smtp import AuthResult
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from django.core.exceptions import ImproperlyConfigured
from django.test import override_settings
from hypothesis import example, given
from hypothesis import strategies as st

from apps.core.errors import Unavailable
from apps.integrations.email.letters import letter
from apps.integrations.email.smtp import configured_server
from apps.integrations.messages import Message, Tone

SENDER = "Rensei <rensei@example.com>"


def a_letter(title="Fix it"):
    message = Message(Tone.QUESTION, "Sign off.", title, (("The run", "https://example.com/1"),))
    return letter(message, key=uuid4(), subject=f"Re: {title}", sender=SENDER, to="ada@example.com")


def server_at(url, sender=SENDER):
    with override_settings(RENSEI_EMAIL_URL=url, RENSEI_EMAIL_FROM=sender):
        return configured_server()


@pytest.fixture
def certificate(tmp_path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=mail")
    loopback = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    day, pem = timedelta(days=1), serialization.Encoding.PEM
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    signed = builder.add_extension(loopback, critical=False).sign(key, hashes.SHA256())
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (path := tmp_path / "mail.pem").write_bytes(signed.public_bytes(pem) + private)
    return path


@pytest.mark.filterwarnings("ignore:Session.login_data", "ignore:Requiring AUTH")
@pytest.mark.parametrize("scheme", ["smtp+tls", "smtps"])
def test_the_password_goes_only_to_a_server_with_a_trusted_certificate(
    scheme, mail_server, certificate, monkeypatch
):
    logins, context = [], ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(certificate)

    def check(server, session, envelope, mechanism, login):
        logins.append(tuple(login))
        return AuthResult(success=True)

    tls = {"ssl_context" if scheme == "smtps" else "tls_context": context}
    postbox = mail_server(authenticator=check, auth_require_tls=False, **tls)
    server = server_at(f"{scheme}://me%40acme:p%2Fss@127.0.0.1:{postbox.port}")

    with pytest.raises(Unavailable, match="CERTIFICATE_VERIFY_FAILED"):
        server.send(a_letter())
    assert logins == []

    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    server.send(a_letter())
    assert logins == [(b"me@acme", b"p/ss")]
    assert len(postbox.to("ada")) == 1


def test_nothing_is_sent_in_the_clear_when_tls_was_asked_for(mail_server):
    postbox = mail_server()

    with pytest.raises(Unavailable, match="STARTTLS"):
        server_at(f"smtp+tls://127.0.0.1:{postbox.port}").send(a_letter())

    assert postbox.mails == []


@pytest.mark.parametrize(
    "url",
    ["mail.example.com", "http://a:hunter2@h", "smtp://", "smtp://a:hunter2/x@h", "smtp://h?a"],
)
def test_a_bad_url_is_named_and_its_password_is_not(url):
    with pytest.raises(ImproperlyConfigured, match="RENSEI_EMAIL_URL") as refusal:
        server_at(url)

    assert "hunter2" not in str(refusal.value)


def test_mail_needs_a_sender_unless_it_is_off():
    assert server_at("", sender="") is None
    with pytest.raises(ImproperlyConfigured, match="RENSEI_EMAIL_FROM"):
        server_at("smtp://mail.example.com", sender="")


@given(st.text())
@example("Fix\r\nBcc: eve@example.com\r\n\r\nThe run: https://example.org")
@example("=?utf-8?q?Fix=0D=0ABcc:_eve@example.com?=")
@example("=\x00?utf-8?q?=0A?= \u2028 " + "é" * 500)
def test_a_title_adds_no_header_and_no_line_that_looks_like_ours(title):
    mail = message_from_bytes(a_letter(title).as_bytes(), policy=policy.default)

    assert mail.keys() == a_letter().keys()
    assert len(mail["Subject"].splitlines()) == 1
    ours = [line for line in mail.get_content().splitlines() if line and line[0] != ">"]
    assert ours == ["Sign off.", "The run: https://example.com/1"]
