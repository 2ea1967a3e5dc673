"""Calling Linear's GraphQL API, which reports most failures in the body of a 200 or a 400."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import reduce
from operator import getitem
from typing import Any

import httpx

from apps.core.errors import Unavailable
from apps.integrations.credentials import Credentials
from apps.integrations.http import Client, Rejected, field_in, retry_after
from apps.integrations.linear import quota

_PASSING_TYPES = ("internal error", "lock timeout", "network error", "bootstrap error")


class Missing(Rejected):
    """There is no such thing, or it is in a team that the credential cannot see."""


class Duplicate(Rejected):
    """Something has that id already."""


@dataclass(frozen=True)
class _Error:
    message: str
    detail: str
    type: str
    code: str


def _errors(response: httpx.Response) -> list[_Error]:
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return [_error(**each) for each in response.json()["errors"]]
    return []


def _error(message: str = "", extensions: Mapping[str, Any] | None = None, **_: Any) -> _Error:
    more = ((extensions or {}).get(name) for name in ("userPresentableMessage", "type", "code"))
    return _Error(*(str(part or "") for part in (message, *more)))


def _says(response: httpx.Response, *names: str) -> bool:
    return any(error.type in names or error.code in names for error in _errors(response))


class LinearClient(Client):
    title = "Linear"

    @property
    def is_app(self) -> bool:
        return "client_id" in self.connection.credentials

    def query(self, document: str, /, **variables: Any) -> dict[str, Any]:
        """The data of a reply that has no errors. A partial answer is no answer."""
        return self._data(self._ask(document, variables))

    def mutate(self, document: str, /, **variables: Any) -> dict[str, Any]:
        response = self._ask(document, variables)
        (payload,) = self._data(response).values()
        if not payload["success"]:
            raise Rejected("Linear did not make the change, and gave no reason.", response)
        return payload

    def create(self, document: str, /, **fields: Any) -> None:
        """Create something under an id of ours, unless an earlier try did."""
        with suppress(Duplicate):
            self.mutate(document, input=fields)

    def gather(
        self, document: str, lists: Sequence[str], /, *, under: Sequence[str] = (), **variables: Any
    ) -> dict[str, Any]:
        """The data, with each of the `lists` at the path `under` read to its end, as a list.

        They share each request, so short lists cost one call together.
        """
        nodes: dict[str, list[Any]] = {name: [] for name in lists}
        unfinished = list(lists)
        for _ in self.page_numbers():
            data = self.query(document, **variables)
            parent = reduce(getitem, under, data)
            for name in unfinished.copy():
                nodes[name] += parent[name]["nodes"]
                if (page := parent[name]["pageInfo"])["hasNextPage"]:
                    variables[f"{name}After"] = page["endCursor"]
                else:
                    variables[f"{name}Done"] = True
                    unfinished.remove(name)
            if not unfinished:
                break
        parent.update(nodes)
        return data

    def grant(self, held: Credentials, **form: str) -> Credentials:
        """Exchange a code or a refresh token for a new pair of tokens."""
        form |= {name: held.get(name, "") for name in ("client_id", "client_secret")}
        # A redirect would take the secrets in the body along, wherever it led.
        response = self.exchange("POST", "/oauth/token", data=form, follow_redirects=False)
        if not response.is_success:
            raise Rejected(f"Linear grants no token ({self.said(response)}).", response)
        granted = self.json(response)
        scope = granted.get("scope", "")  # A list, for an app made before December 2023.
        return {
            "access_token": granted["access_token"],
            "refresh_token": granted.get("refresh_token", held.get("refresh_token", "")),
            "expires_at": str(int(time.time() + granted["expires_in"])),
            "scope": " ".join(scope) if isinstance(scope, list) else scope.replace(",", " "),
        }

    def renew(self, held: Credentials) -> Mapping[str, str]:
        """If the reply is lost we keep the spent token, which Linear takes again for 30 minutes."""
        if not (token := held.get("refresh_token")):
            return {}
        try:
            return self.grant(held, grant_type="refresh_token", refresh_token=token)
        except Rejected as refusal:
            raise self.broken(f"{refusal} The app must be installed again.") from None

    def headers(self, held: Credentials) -> dict[str, str]:
        if "client_id" in held:
            return {"Authorization": f"Bearer {held.get('access_token', '')}".strip()}
        return {"Authorization": held.get("api_key", "")}

    def is_unauthorised(self, response: httpx.Response) -> bool:
        return response.status_code == 401 or _says(response, "authentication error")

    def limited_until(self, response: httpx.Response) -> datetime | None:
        if response.status_code != 429 and not _says(response, "RATELIMITED", "ratelimited"):
            return None
        spent = None if "retry-after" in response.headers else quota.tightest(response)
        return (spent and spent.resets_at) or retry_after(response)

    def complaint(self, response: httpx.Response) -> str:
        if errors := _errors(response):
            return f"{errors[0].message} {errors[0].detail}"
        return str(field_in(response, "error_description") or response.text)

    def _ask(self, document: str, variables: dict[str, Any]) -> httpx.Response:
        body = {"query": document, "variables": variables}
        try:
            response = self.request("POST", "/graphql", json=body)
        except Rejected as refusal:
            if not _errors(response := refusal.response):
                raise
        quota.note(self.connection, response)
        return response

    def _data(self, response: httpx.Response) -> dict[str, Any]:
        if errors := _errors(response):
            raise self._failure(errors[0], response)
        match self.json(response):
            case {"data": dict(data)}:
                return data
        raise self.strange("data")

    def _failure(self, error: _Error, response: httpx.Response) -> Exception:
        said, message = self.said(response), error.message.lower()
        if message.startswith("invalid scope"):
            return self.broken(f"The Linear credential lacks a scope ({said}).")
        if error.type in _PASSING_TYPES:
            return Unavailable(f"Linear failed ({said}). We keep trying.")
        if message.startswith("entity not found"):
            return Missing(f"Linear answered: {said}", response)
        if message.startswith("conflict on insert") or "already exists" in error.detail:
            return Duplicate(f"Linear answered: {said}", response)
        return Rejected(f"Linear answered: {said}", response)
