"""Calling GitLab's REST and GraphQL APIs."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from enum import IntEnum
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
from pydantic import BaseModel, ValidationError

from apps.core.errors import Unavailable
from apps.integrations import http
from apps.integrations.contract import Account
from apps.integrations.gitlab.shapes import Access

Shape = TypeVar("Shape", bound=BaseModel)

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


class Client(http.Client):
    title = "GitLab"

    @property
    def site(self) -> str:
        return site_of(self.connection.url)

    @property
    def us(self) -> Account:
        return Account(self.connection.account_id, self.connection.account_handle)

    def one(self, shape: type[Shape], path: str, /, **query: Any) -> Shape:
        return self.parse(shape, self.get(path, **query))

    def find(self, shape: type[Shape], path: str, /) -> Shape | None:
        """None if there is no such thing, or if the tier lacks the feature."""
        try:
            found = self.get(path)
        except http.Rejected as refusal:
            if is_missing(refusal):
                return None
            raise
        return None if found is None else self.parse(shape, found)

    def every(self, shape: type[Shape], path: str, /, **query: Any) -> Iterator[Shape]:
        for page in self.pages(path, per_page=100, **query):
            if not isinstance(page, list):
                raise self._strange("a list")
            yield from (self.parse(shape, each) for each in page)

    def graphql(self, query: str, /, **variables: Any) -> Any:
        reply = self.send("POST", f"{self.site}/api/graphql", query=query, variables=variables)
        if not isinstance(reply, dict) or reply.get("errors"):
            raise Unavailable("GitLab's GraphQL API answered with an error. We keep trying.")
        return reply.get("data")

    def parse(self, shape: type[Shape], found: Any) -> Shape:
        try:
            return shape.model_validate(found)
        except ValidationError:
            raise self._strange(shape.__name__) from None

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
        except http.Rejected as refusal:
            response = refusal.response
            if _field(response, "error") in _SCOPE_ERRORS:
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
            and _field(response, "error") not in _SCOPE_ERRORS
        )

    def limited_until(self, response: httpx.Response) -> datetime | None:
        if response.status_code == 429 and "retry-after" not in response.headers:
            reset = http.at_epoch(response.headers.get("ratelimit-reset"))
            return reset or http.retry_after(response)
        return super().limited_until(response)

    def complaint(self, response: httpx.Response) -> str:
        said = (_field(response, name) for name in ("message", "error_description", "error"))
        return next(filter(None, said), response.text)

    def _strange(self, expected: str) -> Unavailable:
        return Unavailable(
            f"{self.site} does not answer as GitLab 16 or later does (we expected {expected}). "
            "Check the address."
        )


def is_missing(refusal: http.Rejected) -> bool:
    """A project that the token cannot see is a 404 too, and says nothing of what is in it."""
    response = refusal.response
    said = _field(response, "message") or _field(response, "error")
    return response.status_code == 404 and said.startswith("404") and "Project" not in said


def _field(response: httpx.Response, name: str) -> str:
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        return str(response.json()[name])
    return ""
