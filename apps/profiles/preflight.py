"""Find a wrong key or an unknown model before a run is made, without spending a token."""

from typing import Any
from urllib.parse import quote

import httpx

from apps.core.errors import Invalid
from apps.core.text import one_line
from apps.profiles import faults
from apps.profiles.arms import ModelAccess
from apps.profiles.models import Fault
from apps.profiles.providers import auth_headers
from apps.runner.protocol import Wire

_TIMEOUT_SECONDS = 10


def check_model(access: ModelAccess, *, key: str) -> None:
    """Raise only on a clear answer. A server with no list of models is taken on trust."""
    try:
        with httpx.Client(headers=auth_headers(access.wire, key), timeout=_TIMEOUT_SECONDS) as http:
            finding = _look(http, access, key)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        finding = Fault.UNAVAILABLE, one_line(str(error))
    if finding:
        raise Invalid(finding[0].value, faults.explain(finding[0], access, finding[1]))


def _look(http: httpx.Client, access: ModelAccess, key: str) -> tuple[Fault, str] | None:
    listing = http.get(f"{access.api_root}/models")
    if not listing.is_success:
        wrong_key = faults.classify(listing.status_code, listing.content) is Fault.WRONG_KEY
        # A 403 may only mean that this key is not allowed to list models.
        if wrong_key and listing.status_code != httpx.codes.FORBIDDEN:
            return Fault.WRONG_KEY, faults.provider_message(listing.content, key=key)
        return None

    names = _names(listing)
    if not names or {access.model, f"{access.model}:latest"}.intersection(names):
        return None
    if access.wire is not Wire.OPENAI_CHAT:  # An alias, or a model on a later page.
        one = http.get(f"{access.api_root}/models/{quote(access.model, safe='')}")
        if one.status_code != httpx.codes.NOT_FOUND:
            return None
    return Fault.UNKNOWN_MODEL, one_line(f"it offers {', '.join(names[:6])}", 300)


def _names(listing: httpx.Response) -> list[str]:
    try:
        page: Any = listing.json()
        models = page.get("data") or page.get("models") or []
        return [str(model.get("id") or model["name"].removeprefix("models/")) for model in models]
    except (ValueError, KeyError, AttributeError, TypeError):
        return []
