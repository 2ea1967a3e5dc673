import base64
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import httpx

from apps.integrations.credentials import Credentials
from apps.integrations.http import Client, Shape
from apps.integrations.jira.shapes import Permissions

API = "/rest/api/3"
SCOPES = "read:jira-work, write:jira-work and read:jira-user"
PAGE_SIZE = 100
_FAILED_LOGINS = ("AUTHENTICATED_FAILED", "AUTHENTICATION_DENIED")


class JiraClient(Client):
    title = "Jira"

    def headers(self, held: Credentials) -> dict[str, str]:
        login = base64.b64encode(f"{held.get('email', '')}:{held.get('token', '')}".encode())
        return {"Authorization": f"Basic {login.decode()}", "Accept": "application/json"}

    def is_unauthorised(self, response: httpx.Response) -> bool:
        """Jira serves a bad token as it would a visitor: with an empty list, or with a 404."""
        return response.status_code == 401 or _login_failed(response)

    def complaint(self, response: httpx.Response) -> str:
        if _login_failed(response):
            return "the token is wrong, has expired, or is not this email address's"
        if response.status_code == 401 and "scope does not match" in response.text:
            return f"the token lacks a scope: it needs {SCOPES}"
        with suppress(ValueError, AttributeError, TypeError):
            said = response.json()
            if errors := [*said.get("errorMessages", []), *said.get("errors", {}).values()]:
                return " ".join(errors)
        return super().complaint(response)

    def each(
        self, shape: type[Shape], path: str, /, *, under: str = "values", **query: Any
    ) -> Iterator[Shape]:
        def following(page: Any) -> int | None:
            end = page["startAt"] + len(page[under])
            return None if page.get("isLast", end >= page.get("total", 0)) else end

        for page in self.pages(path, "startAt", following, maxResults=PAGE_SIZE, **query):
            yield from (self.parse(shape, item) for item in page[under])

    def search(self, shape: type[Shape], jql: str, fields: list[str]) -> Iterator[Shape]:
        query = {"jql": jql, "fields": fields, "maxResults": PAGE_SIZE}
        for _ in self.page_numbers():
            page = self.send("POST", f"{API}/search/jql", **query)
            yield from (self.parse(shape, item) for item in page["issues"])
            if not page.get("nextPageToken"):
                return
            query["nextPageToken"] = page["nextPageToken"]

    def lacking(self, *permissions: str, project_id: str = "") -> list[str]:
        """Those that the account does not have in the project or, with none, in any project."""
        query = {"permissions": ",".join(permissions)}
        query |= {"projectId": project_id} if project_id else {}
        found = self.find(Permissions, f"{API}/mypermissions", **query)
        return [name for name in permissions if not (found and found.has(name))]


def _login_failed(response: httpx.Response) -> bool:
    return any(each in response.headers.get("x-seraph-loginreason", "") for each in _FAILED_LOGINS)
