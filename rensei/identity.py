"""What an installation's first encryption key decides, and a later one must leave as it is."""

import hmac

from apps.core.text import digest


def identity_from(key: str) -> dict[str, str]:
    """The name of its cookie and of its keys in Redis, and the seed of the key for pushes."""
    return {
        "name": f"rensei-{digest(f'installation:{key}')[:12]}",
        "push_seed": hmac.digest(key.encode(), b"rensei-vapid-v1", "sha512").hex(),
    }
