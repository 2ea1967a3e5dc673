"""Calling GitLab's REST and GraphQL APIs."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from enum import IntEnum
from typing import Any
from urllib.parse import quote

import httpx

from apps.core.errors import Unavailable
from apps.integrations.contract import Account
from apps.integrations.gitlab.shapes import Access
from apps.integrations.http import (
    Client,
    Rejected,
    Shape,
    at_epoch,
    field_in,
    following_query,
    retry_after,
)

TOUCH_INTERVAL = timedelta(minutes=1)
"""A note leaves `updated_at` as it is, if its issue or merge request changed this recently."""
_SCOPE_ERRORS = ("insufficient_scope", "insufficient_granular_scope")


class Role(IntEnum):
    NONE = 0
    PLANNER = 15
    DEVELOPER = 30


def site_of(url: str) -> str:
    return url.rstrip("/").removesuffix("/api/v4")


def project_path(key: str) -> str:
    return f"/projects/{quote(key, safe='')}"


class GitLabClient(Client):
    title = "GitLab"
    address_advice = "Check the address, and that it is GitLab 16 or later."

    @property
    def site(self) -> str:
        return site_of(self.connection.url)

    @property
    def us(self) -> Account:
        return Account(self.connection.account_id, self.connection.account_handle)

    def is_missing(self, refusal: Rejected) -> bool:
        """Or its tier lacks the feature. A hidden project's 404 says nothing of what is in it."""
        said = str(field_in(refusal.response, "message") or field_in(refusal.response, "error"))
        return super().is_missing(refusal) and said.startswith("404") and "Project" not in said

    def each(self, shape: type[Shape], path: str, /, **query: Any) -> Iterator[Shape]:
        query["per_page"] = 100
        for _ in self.page_numbers():
            response = self.request("GET", path, params=query)
            if not isinstance(page := self.json(response), list):
                raise self.strange("a list")
            yield from (self.parse(shape, item) for item in page)
            if not (following := following_query(response)):
                return
            query = following

    def graphql(self, query: str, /, **variables: Any) -> Any:
        reply = self.send("POST", f"{self.site}/api/graphql", query=query, variables=variables)
        if not isinstance(reply, dict) or reply.get("errors"):
            raise Unavailable("GitLab's GraphQL API answered with an error. We keep trying.")
        return reply.get("data")

    def role_in(self, key: str) -> int:
        member = self.find(Access, f"{project_path(key)}/members/all/{self.us.id}")
        return (member and member.access_level) or Role.NONE

    def check_token(self) -> None:
        """Raises `Broken` if GitLab no longer takes it."""
        self.get("/user")

    def request(self, method: str, path: str, /, **options: Any) -> httpx.Response:
        url = path if "://" in path else f"{self.site}/api/v4{path}"
        try:
            return super().request(method, url, **options)
        except Rejected as refusal:
            response = refusal.response
            if field_in(response, "error") in _SCOPE_ERRORS:
                problem = f"The token lacks the `api` scope ({self.said(response)})."
                raise self.broken(problem) from None
            if response.status_code == 401 or "Your account" in self.complaint(response):
                self.check_token()
            raise

    def is_unauthorised(self, response: httpx.Response) -> bool:
        """GitLab also answers 401 to a good token that may not merge, so only `/user` can tell."""
        return (
            response.status_code in (401, 403)
            and response.request.url.path.endswith("/api/v4/user")
            and field_in(response, "error") not in _SCOPE_ERRORS
        )

    def limited_until(self, response: httpx.Response) -> datetime | None:
        if response.status_code == 429 and "retry-after" not in response.headers:
            reset = at_epoch(response.headers.get("ratelimit-reset"))
            return reset or retry_after(response)
        return super().limited_until(response)

    def complaint(self, response: httpx.Response) -> str:
        said = (field_in(response, name) for name in ("message", "error_description", "error"))
        return str(next(filter(None, said), response.text))
