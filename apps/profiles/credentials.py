"""How a request shows its provider whose it is."""

from urllib.parse import urlsplit

from apps.core.text import digest
from apps.profiles.arms import ModelAccess
from apps.runner.protocol import Wire

ANTHROPIC_VERSION = "2023-06-01"
CLOUD_ADVICE = "It holds the access key id, the secret key and any session token, a line each."

_OWN_HEADERS = {Wire.ANTHROPIC: "x-api-key", Wire.GEMINI: "x-goog-api-key"}


def is_well_formed(access: ModelAccess, key: str) -> bool:
    parts = key.split() if access.aws_service else [key]
    complete = len(parts) in (2, 3) or not access.aws_service
    return complete and all(part.isascii() and part.isprintable() for part in parts)


def fingerprint(access: ModelAccess, key: str) -> str:
    """The same for all who use one key at one server, whatever their org, secret or profile."""
    return digest(f"{urlsplit(access.api_root).netloc}\n{key}")


def headers_for(
    access: ModelAccess, key: str, *, method: str, url: str, body: bytes = b""
) -> dict[str, str]:
    always = {"anthropic-version": ANTHROPIC_VERSION} if access.wire is Wire.ANTHROPIC else {}
    if not key:
        return always
    if access.aws_service:
        return always | _signature(access, key, method, url, body)
    if access.wire in _OWN_HEADERS and not access.bearer:
        return always | {_OWN_HEADERS[access.wire]: key}
    return always | {"authorization": f"Bearer {key}"}


def _signature(access: ModelAccess, key: str, method: str, url: str, body: bytes) -> dict[str, str]:
    """No botocore session is made, so neither the host's files nor its role are ever asked."""
    from botocore.auth import SigV4Auth  # Slow to load, and only Bedrock needs it.
    from botocore.awsrequest import AWSRequest
    from botocore.credentials import Credentials

    request = AWSRequest(method, url, data=body)
    SigV4Auth(Credentials(*key.split()), access.aws_service, access.region).add_auth(request)
    return {name.lower(): value for name, value in request.headers.items()}
