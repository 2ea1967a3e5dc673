"""The certificates by which a sandbox takes the proxy for a registry, and the proxy checks one."""

import re
import ssl
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from typing import Any

BUNDLE = "certificates.pem"
VARIABLES = [
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "PIP_CERT",
    "NODE_EXTRA_CA_CERTS",
    "npm_config_cafile",
    "CARGO_HTTP_CAINFO",
]
"""Where each client looks for the authorities that it trusts."""

_SYSTEM_BUNDLES = ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"]
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")
_VALID_DAYS = 30


def known_authorities(lent: Mapping[str, str]) -> bytes:
    """The host's own, and those that an operator's clients are set to trust."""
    named = [ssl.get_default_verify_paths().cafile, *_SYSTEM_BUNDLES, *map(lent.get, VARIABLES)]
    found: list[bytes] = []
    for path in dict.fromkeys(filter(None, named)):
        with suppress(OSError):
            found += _CERTIFICATE.findall(Path(path).read_bytes())
    return b"".join(certificate + b"\n" for certificate in dict.fromkeys(found))


def issue(hosts: Collection[str]) -> tuple[bytes, bytes]:
    """A new authority's certificate, and the key and certificate that it gave to `hosts`.

    The authority's own key is not kept, so it vouches for nothing else.
    """
    from datetime import UTC, datetime, timedelta

    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    authority_key, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    issuer, now = x509.Name.from_rfc4514_string("CN=Rensei session"), datetime.now(UTC)
    issuer_id = x509.AuthorityKeyIdentifier.from_issuer_public_key(authority_key.public_key())

    def signed(subject: x509.Name, public_key: Any, *critical: x509.ExtensionType) -> bytes:
        draft = x509.CertificateBuilder(issuer, subject, public_key, x509.random_serial_number())
        draft = draft.not_valid_before(now - timedelta(days=1))
        draft = draft.not_valid_after(now + timedelta(days=_VALID_DAYS))
        for identifier in (issuer_id, x509.SubjectKeyIdentifier.from_public_key(public_key)):
            draft = draft.add_extension(identifier, critical=False)
        for extension in critical:
            draft = draft.add_extension(extension, critical=True)
        return draft.sign(authority_key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)

    def names() -> Iterator[x509.GeneralName]:
        for host in hosts:
            try:
                yield x509.IPAddress(ip_address(host))
            except ValueError:
                yield x509.DNSName(host)

    signs_certificates = x509.KeyUsage(False, False, False, False, False, True, False, False, False)
    authority = signed(
        issuer, authority_key.public_key(), x509.BasicConstraints(True, 0), signs_certificates
    )
    certificate = signed(
        x509.Name.from_rfc4514_string("CN=Rensei proxy"),
        key.public_key(),
        x509.SubjectAlternativeName(names()),
        x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.SERVER_AUTH]),
    )
    private = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return authority, private + certificate
