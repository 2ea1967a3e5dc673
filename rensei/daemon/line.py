"""A daemon's calls to the platform, and the token that it keeps for them."""

import json
import secrets
from http import HTTPStatus
from pathlib import Path
from typing import Any

import httpx
from pydantic import BaseModel, ValidationError

from apps.core.errors import Problem
from apps.core.text import digest, one_line
from apps.pools.protocol import (
    DAEMON_ROUTES,
    MACHINE_TOKEN_PREFIX,
    POLL_SECONDS,
    Enrolment,
    Facts,
    Instructions,
    Standing,
)
from rensei.cli.client import Answered, Unreachable
from rensei.cli.terminal import WrongCall
from rensei.home import write_private


class Identity(BaseModel):
    url: str
    token: str
    enrolled_with: str
    """The digest of the enrolment token, so that the same command line can be used again."""
    name: str = ""
    """Empty until the platform has accepted the token."""


class Line:
    def __init__(self, home: Path, *, url: str, enrolment_token: str) -> None:
        self._file = home / "machine.json"
        self._enrolment_token = enrolment_token
        self.identity = self._identity_for(url)
        self._http = httpx.Client(timeout=httpx.Timeout(POLL_SECONDS + 10, connect=5))

    def _identity_for(self, url: str) -> Identity:
        try:
            kept = Identity.model_validate_json(self._file.read_bytes())
        except (FileNotFoundError, ValidationError):
            kept = None
        given = self._enrolment_token
        if kept and (digest(given) == kept.enrolled_with or (kept.name and not given)):
            return kept.model_copy(update={"url": url or kept.url})
        if not (url and given):
            raise WrongCall("Give --url and --token. `rensei machines add NAME` makes a token.")
        token = f"{MACHINE_TOKEN_PREFIX}{secrets.token_hex(32)}"
        return Identity(url=url, token=token, enrolled_with=digest(given))

    def enrol(self, facts: Facts) -> None:
        """The token is on disk before the platform knows it. One that works is kept till then."""
        if not self.identity.name:
            if not self._file.exists():
                self._save()
            enrolment = Enrolment(token_hash=digest(self.identity.token), facts=facts)
            self.identity.name = self._post("enrol", self._enrolment_token, enrolment)["name"]
        self._save()

    def _save(self) -> None:
        write_private(self._file, self.identity.model_dump_json())

    def poll(self, standing: Standing) -> Instructions:
        return Instructions.model_validate(self._post("poll", self.identity.token, standing))

    def _post(self, route: str, token: str, message: BaseModel) -> Any:
        url = self.identity.url
        try:
            reply = self._http.post(
                f"{url}{DAEMON_ROUTES}/{route}",
                content=message.model_dump_json(),
                headers={"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
            )
            body = reply.json()
        except (httpx.HTTPError, json.JSONDecodeError, UnicodeDecodeError) as error:
            said = one_line(str(error)) or type(error).__name__
            raise Unreachable(f"Rensei is not answering at {url} ({said}). Check --url.") from None
        if reply.status_code == HTTPStatus.OK:
            return body
        is_ours = isinstance(body, dict) and {"code", "message"} <= body.keys()
        if is_ours and reply.is_client_error and reply.status_code != HTTPStatus.TOO_MANY_REQUESTS:
            raise Answered(body)
        raise Unreachable(f"{url} answered {reply.status_code}.")


def is_revocation(problem: Problem) -> bool:
    return problem.code == "unknown_machine"
