"""Find a wrong key or an unknown model before a run is made, without spending a token."""

from collections.abc import Callable
from typing import Any
from urllib.parse import quote

import httpx

from apps.core.errors import Invalid
from apps.core.text import one_line
from apps.profiles import faults
from apps.profiles.arms import ModelAccess
from apps.profiles.credentials import headers_for
from apps.profiles.models import Fault
from apps.runner.protocol import Wire

_TIMEOUT_SECONDS = 10

_Get = Callable[[str], httpx.Response]
_Finding = tuple[Fault, str] | None


def check_model(access: ModelAccess, *, key: str, lists_models: bool) -> None:
    """Raise only on a clear answer. A server with no list of models is taken on trust."""

    def get(route: str) -> httpx.Response:
        url = access.api_root + route
        headers = headers_for(access, key, method="GET", url=url)
        return httpx.get(url, headers=headers, timeout=_TIMEOUT_SECONDS)

    try:
        listing = get("/models")
        if listing.is_success:
            finding = _missing_model(access, _names(listing), get) if lists_models else None
        else:
            finding = _wrong_key(listing, key)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        finding = Fault.UNAVAILABLE, one_line(str(error))
    if finding:
        raise Invalid(finding[0].value, faults.explain(finding[0], access, finding[1]))


def _wrong_key(listing: httpx.Response, key: str) -> _Finding:
    complaint = faults.Complaint(listing.status_code, listing.content)
    # A 403 may only mean that this key is not allowed to list models.
    if complaint.fault is Fault.WRONG_KEY and complaint.status != httpx.codes.FORBIDDEN:
        return Fault.WRONG_KEY, complaint.said(key=key)
    return None


def _missing_model(access: ModelAccess, names: list[str], get: _Get) -> _Finding:
    if not names or {access.model, f"{access.model}:latest"}.intersection(names):
        return None
    if access.wire is not Wire.OPENAI_CHAT:  # An alias, or a model on a later page.
        one = get(f"/models/{quote(access.model, safe='')}")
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
