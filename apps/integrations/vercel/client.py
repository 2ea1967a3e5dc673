"""Vercel's REST API."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any
from urllib.parse import quote

import httpx

from apps.core.text import printable
from apps.integrations.http import Client, Rejected, at_epoch, field_in, retry_after

_PAGE_SIZE = 100
_LOG_EVENTS = 200
_LOG_CHARACTERS = 12_000
_PROVIDERS = ("github", "gitlab", "bitbucket", "git")
_HOST = re.compile(r"([a-z0-9-]{1,63}\.){1,10}[a-z]{2,63}", re.ASCII | re.IGNORECASE)


class State(StrEnum):
    """How a deployment can end. In any other state it is on its way."""

    READY = "READY"
    ERROR = "ERROR"
    CANCELED = "CANCELED"
    BLOCKED = "BLOCKED"
    DELETED = "DELETED"


@dataclass(frozen=True)
class Deployment:
    id: str
    state: str
    host: str
    target: str
    branch: str
    commit: str
    is_of_a_fork: bool
    error: str
    page: str

    @classmethod
    def of(cls, fields: dict[str, Any]) -> "Deployment":
        """A list calls the id `uid`."""
        meta = fields.get("meta") or {}

        def from_git(name: str) -> str:
            return next(filter(None, (meta.get(provider + name) for provider in _PROVIDERS)), "")

        return cls(
            id=fields.get("uid") or fields["id"],
            state=fields["readyState"],
            host=fields.get("url") or "",
            target=fields.get("target") or "preview",
            branch=from_git("CommitRef"),
            commit=from_git("CommitSha"),
            is_of_a_fork=from_git("CommitRepoId") not in ("", from_git("RepoId")),
            error=fields.get("errorMessage") or "",
            page=fields.get("inspectorUrl") or "",
        )

    @property
    def has_ended(self) -> bool:
        return self.state in tuple(State)

    @property
    def url(self) -> str:
        """Empty unless Vercel gave a plain host name, since people are asked to follow it."""
        return f"https://{self.host}" if _HOST.fullmatch(self.host) else ""


class VercelClient(Client):
    title = "Vercel"

    def is_unauthorised(self, response: httpx.Response) -> bool:
        if response.status_code != 403:
            return response.status_code == 401
        return any(field_in(response, "error", flag) for flag in ("invalidToken", "missingToken"))

    def limited_until(self, response: httpx.Response) -> datetime | None:
        if response.status_code != 429:
            return None
        return at_epoch(field_in(response, "error", "limit", "reset")) or retry_after(response)

    def complaint(self, response: httpx.Response) -> str:
        return str(field_in(response, "error", "message") or response.text)

    @property
    def _team(self) -> dict[str, str]:
        team = self.connection.credentials.get("team")
        return {"teamId" if team.startswith("team_") else "slug": team} if team else {}

    def in_team(self, path: str, /, **query: Any) -> Any:
        return self.get(path, **query, **self._team)

    def projects(self) -> Iterator[dict[str, Any]]:
        return self._each("projects", "/v10/projects", cursor="from")

    def deployments(self, project_id: str, **filters: Any) -> Iterator[Deployment]:
        """The newest first."""
        filters["projectId"] = project_id
        return map(Deployment.of, self._each("deployments", "/v7/deployments", "until", **filters))

    def deployment(self, deployment_id: str) -> Deployment:
        return Deployment.of(self.in_team(f"/v13/deployments/{quote(deployment_id, safe='')}"))

    def log(self, deployment: Deployment) -> str:
        """The end of the build's output, and then Vercel's own account of the error."""
        path = f"/v3/deployments/{quote(deployment.id, safe='')}/events"
        try:
            events = self.in_team(path, direction="backward", limit=_LOG_EVENTS) or []
        except Rejected as refusal:
            lines = [f"The build log cannot be read. {refusal.message}"]
        else:
            lines = [each.get("payload", each).get("text") for each in reversed(events)]
        return printable("\n".join(filter(None, [*lines, deployment.error])))[-_LOG_CHARACTERS:]

    def _each(self, key: str, path: str, cursor: str, **query: Any) -> Iterator[dict[str, Any]]:
        for page in self.pages(
            path, cursor, _cursor_after, limit=_PAGE_SIZE, **query, **self._team
        ):
            yield from page if isinstance(page, list) else page[key]


def _cursor_after(page: Any) -> object:
    """Projects may come as a bare list, and then in one page."""
    return None if isinstance(page, list) else page["pagination"]["next"]
