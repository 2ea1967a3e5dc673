"""Slack's Web API, which answers most errors with 200 and `ok: false`."""

from collections.abc import Iterator
from typing import Any

import httpx

from apps.core.errors import Unavailable
from apps.integrations.http import Client, Rejected, field_in

_PAGE_SIZE = 200
_BAD_TOKEN = {"account_inactive", "invalid_auth", "not_authed", "token_expired", "token_revoked"}
_PASSING = {
    "external_channel_migrating",
    "fatal_error",
    "internal_error",
    "org_login_required",
    "rate_limited",
    "ratelimited",
    "request_timeout",
    "service_unavailable",
    "team_added_to_org",
    "update_failed",
}


def error_in(response: httpx.Response) -> str:
    return str(field_in(response, "error") or "")


def lacking(*scopes: str) -> str:
    names = ", ".join(sorted(scopes))
    return f"The Slack app lacks {names}. Add that under OAuth & Permissions, and reinstall it."


class SlackClient(Client):
    title = "Slack"

    def is_unauthorised(self, response: httpx.Response) -> bool:
        return error_in(response) in _BAD_TOKEN

    def complaint(self, response: httpx.Response) -> str:
        return error_in(response) or response.text

    def request(self, method: str, path: str, /, **options: Any) -> httpx.Response:
        response = super().request(method, path, **options)
        reply = self.json(response)
        if isinstance(reply, dict) and reply.get("ok"):
            return response
        error = error_in(response)
        if error == "missing_scope":
            raise self.broken(lacking(reply.get("needed", "a scope")))
        if not error or error in _PASSING:
            raise Unavailable(f"Slack answered {self.said(response)}. We keep trying.")
        raise Rejected(f"Slack answered {self.said(response)}.", response)

    def each(self, key: str, path: str, /, **query: Any) -> Iterator[dict[str, Any]]:
        """A page may be short, or empty, and still not be the last."""
        for page in self.pages(path, "cursor", _cursor_after, limit=_PAGE_SIZE, **query):
            yield from page[key]


def _cursor_after(page: dict[str, Any]) -> str | None:
    return page.get("response_metadata", {}).get("next_cursor")
