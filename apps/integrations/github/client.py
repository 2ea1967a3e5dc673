"""Calling GitHub, as an App's installation or with a token."""

import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any

import httpx
import jwt
from django.core.cache import cache
from redis import RedisError

from apps.core.errors import Problem, Unavailable
from apps.core.text import digest
from apps.integrations.credentials import Credentials
from apps.integrations.github import etags
from apps.integrations.github.shapes import Installation, InstallationToken
from apps.integrations.http import Client, Rejected, Shape, at_epoch, retry_after

REQUIRED_PERMISSIONS = {
    "contents": "write",
    "pull_requests": "write",
    "checks": "read",
    "statuses": "read",
}
_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
_CLOCK_DRIFT_SECONDS = 60
_LONGEST_JWT_SECONDS = 600
_RECALL_SECONDS = 300


class GitHubClient(Client):
    title = "GitHub"
    address_advice = "Check the address: an Enterprise Server's ends in /api/v3."

    @property
    def is_app(self) -> bool:
        return "app_id" in self.connection.credentials

    @property
    def is_enterprise_server(self) -> bool:
        return self.connection.url.endswith("/api/v3")

    def token(self, held: Credentials) -> str:
        return held.get("installation_token" if "app_id" in held else "token", "")

    def headers(self, held: Credentials) -> dict[str, str]:
        return _HEADERS | {"Authorization": f"Bearer {self.token(held)}"}

    def is_due(self, held: Credentials) -> bool:
        return "app_id" in held and (not self.token(held) or super().is_due(held))

    def renew(self, held: Credentials) -> Mapping[str, str]:
        if "app_id" not in held:
            return {}
        installation = held.get("installation_id") or self._only_installation(held)
        path = f"/app/installations/{installation}/access_tokens"
        minted = self.parse(InstallationToken, self._as_app(held, "POST", path))
        return {
            "installation_id": installation,
            "installation_token": minted.token,
            "expires_at": str(minted.expires_at.timestamp()),
        }

    def installation(self) -> Installation:
        held = self.fresh_credentials()
        path = f"/app/installations/{held['installation_id']}"
        return self.parse(Installation, self._as_app(held, "GET", path))

    def _only_installation(self, held: Credentials) -> str:
        listed = self._as_app(held, "GET", "/app/installations?per_page=100")
        found = [self.parse(Installation, each) for each in listed]
        if not found:
            raise self.broken("The App is installed nowhere. Install it from its page on GitHub.")
        if len(found) > 1:
            choices = ", ".join(f"{each.id} ({each.owner})" for each in found)
            raise self.broken(f"Give the App's `installation_id`, one of: {choices}.")
        return str(found[0].id)

    def _as_app(self, held: Credentials, method: str, path: str) -> Any:
        issued = int(time.time()) - _CLOCK_DRIFT_SECONDS
        claims = {"iss": held["app_id"], "iat": issued, "exp": issued + _LONGEST_JWT_SECONDS}
        key = held.get("private_key", "").replace("\\n", "\n")  # As a one-line variable holds it.
        try:
            signed = jwt.encode(claims, key, "RS256")
        except (jwt.PyJWTError, ValueError, TypeError, AttributeError):
            raise self.broken("The `private_key` is not the text of an App's .pem file.") from None
        headers = _HEADERS | {"Authorization": f"Bearer {signed}"}
        response = self.exchange(method, path, headers=headers)
        if response.is_error:
            raise self.broken(
                f"GitHub refuses the App ({self.said(response)}). Check its `app_id`, its "
                "`private_key`, that it is still installed, and this machine's clock."
            )
        return self.json(response)

    def limited_until(self, response: httpx.Response) -> datetime | None:
        if not self._is_rate_limit(response):
            return None
        headers = response.headers
        if "retry-after" not in headers and headers.get("x-ratelimit-remaining") == "0":
            return at_epoch(headers.get("x-ratelimit-reset")) or retry_after(response)
        return retry_after(response)

    def _is_rate_limit(self, response: httpx.Response) -> bool:
        if response.status_code == 403 or _has_graphql_errors(response):
            return "rate limit" in self.complaint(response).lower()
        return response.status_code == 429

    def complaint(self, response: httpx.Response) -> str:
        with suppress(ValueError, TypeError, AttributeError):
            reply = response.json()
            parts = [reply, reply.get("details", {}), *reply.get("errors", [])]
            said = (each.get("message") if isinstance(each, dict) else each for each in parts)
            return " ".join(filter(None, said))
        return response.text

    def request(self, method: str, path: str, /, **options: Any) -> httpx.Response:
        try:
            return super().request(method, path, **options)
        except Rejected as refusal:
            raise self._explained(refusal, path) from None

    def _explained(self, refusal: Rejected, path: str) -> Problem:
        """Only what `inspect` would find breaks the connection, or a check would undo that."""
        needed = refusal.response.headers.get("x-accepted-github-permissions", "")
        if needed and "Resource not accessible by" in refusal.message:
            if self.is_app and needed.partition("=")[0] in REQUIRED_PERMISSIONS:
                return self.broken(f"The App lacks a permission ({needed}).")
            fix = f"Give the credential the permission {needed}."
        elif refusal.response.status_code == 404:
            fix = f"Check that {path} exists, and that the credential may see it."
        else:
            return refusal
        return Rejected(f"{refusal.message}. {fix}", refusal.response)

    def lacks_endpoint(self, refusal: Rejected) -> bool:
        return self.is_enterprise_server and refusal.response.status_code == 404

    def get(self, path: str, /, **query: Any) -> Any:
        return etags.get(self, path, query).body

    def each(
        self, shape: type[Shape], path: str, *, under: str = "", **query: Any
    ) -> Iterator[Shape]:
        """A page is fetched only when the caller reaches it."""
        size = query.setdefault("per_page", 100)
        for index in self.page_numbers():
            page = etags.get(self, path, query)
            items = page.body[under] if under else page.body
            yield from (self.parse(shape, item) for item in items)
            if page.following:
                query = page.following
            elif len(items) == size and "after" not in query:
                # A full page keeps its ETag when the list grows, so its links may be out of date.
                query = query | {"page": index + 2}
            else:
                return

    def graphql(self, query: str, **variables: Any) -> Any:
        url = f"{self.connection.url.removesuffix('/v3')}/graphql"
        response = self.request("POST", url, json={"query": query, "variables": variables})
        reply = self.json(response)
        if not (errors := reply.get("errors")):
            return reply["data"]
        if not any("type" in error for error in errors):  # As when a query times out.
            raise Unavailable(f"GitHub could not answer: {self.said(response)} We keep trying.")
        raise Rejected(f"GitHub answered: {self.said(response)}", response)

    def recall(self, query: str, *, given: object, fresh: bool = False, **variables: Any) -> Any:
        """GraphQL has no ETags, so an answer is kept for a while, or until `given` changes."""
        name = f"github:{digest(f'{self.connection.id} {query} {variables} {given}')}"
        with suppress(RedisError):
            if not fresh and (kept := cache.get(name)):
                return kept
        answer = self.graphql(query, **variables)
        with suppress(RedisError):
            cache.set(name, answer, _RECALL_SECONDS)
        return answer


def _has_graphql_errors(response: httpx.Response) -> bool:
    is_graphql = response.request.method == "POST" and response.url.path.endswith("/graphql")
    return is_graphql and response.status_code == 200 and b'"errors"' in response.content
