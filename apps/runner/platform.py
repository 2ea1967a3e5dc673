"""The runner's line to the platform. While the platform is away, calls wait for it."""

import json
import secrets
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import urlsplit

from apps.runner.clock import AwakeClock
from apps.runner.protocol import (
    FROM_PROVIDER_HEADER,
    REQUEST_KEY_HEADER,
    RUNNER_ROUTES,
    Job,
    ToolCall,
)

_RETRY_SECONDS = 0.5
_KEEP_OPEN_SECONDS = 3
"""uvicorn closes an idle connection after 5."""
_TRIES_ON_SERVER_ERROR = 10
_CALL_TIMEOUT_SECONDS = 30
SLOW_CALL_TIMEOUT_SECONDS = 900


class Fenced(Exception):
    """The platform has ended this session or stayed away too long. Nothing more may be done."""


class Rejected(Exception):
    """The platform answered, and the answer was no."""


def _try(
    connection: HTTPConnection,
    method: str,
    path: str,
    headers: Mapping[str, str],
    body: bytes | BinaryIO,
) -> HTTPResponse | None:
    if not isinstance(body, bytes):
        body.seek(0)
    try:
        connection.request(method, path, body, headers)
        return connection.getresponse()
    except (OSError, HTTPException):
        return None


class Platform:
    def __init__(self, job: Job, clock: AwakeClock) -> None:
        self._url = urlsplit(job.platform_url)
        self._authorization = {"Authorization": f"Bearer {job.runner_token}"}
        self._patience = job.patience_seconds
        self._clock = clock
        self._patient_since = 0.0
        self._idle: list[tuple[float, HTTPConnection]] = []

    def renew_patience(self) -> None:
        """The calls under way wait for a person, and not for a platform that is away."""
        self._patient_since = self._clock.now()

    @contextmanager
    def send(
        self,
        method: str,
        path: str,
        headers: Mapping[str, str],
        body: bytes | BinaryIO,
        timeout: float,
    ) -> Iterator[HTTPResponse]:
        """Repeat a request until the platform itself answers it."""
        began, server_errors = self._clock.now(), 0
        while self._clock.now() < max(began, self._patient_since) + self._patience:
            connection = self._connection(timeout)
            with ExitStack() as unless_kept:
                unless_kept.callback(connection.close)
                if response := _try(connection, method, path, headers, body):
                    server_errors += response.status == HTTPStatus.INTERNAL_SERVER_ERROR
                    away = response.status >= 500 and not response.getheader(FROM_PROVIDER_HEADER)
                    if not away or server_errors == _TRIES_ON_SERVER_ERROR:
                        yield response
                        if response.isclosed() and connection.sock:  # It was read to its end.
                            unless_kept.pop_all()
                            self._idle.append((time.monotonic(), connection))
                        return
            time.sleep(_RETRY_SECONDS)
        raise Fenced("the platform did not come back in time")

    def _connection(self, timeout: float) -> HTTPConnection:
        """One that was used a moment ago, if there is one: opening one is a tenth of a ruling."""
        with suppress(IndexError):
            while True:
                since, connection = self._idle.pop()
                if time.monotonic() - since < _KEEP_OPEN_SECONDS:
                    connection.sock.settimeout(timeout)
                    return connection
                connection.close()
        kind = HTTPSConnection if self._url.scheme == "https" else HTTPConnection
        return kind(self._url.netloc, timeout=timeout)

    def post(self, route: str, payload: object) -> dict[str, Any]:
        headers = {"Content-Type": "application/json", REQUEST_KEY_HEADER: secrets.token_hex(16)}
        body = json.dumps(payload).encode()
        return self._call("POST", route, headers, body, _CALL_TIMEOUT_SECONDS)

    def put_file(self, route: str, path: Path) -> dict[str, Any]:
        with path.open("rb") as file:
            headers = {"Content-Length": str(path.stat().st_size)}
            return self._call("PUT", route, headers, file, SLOW_CALL_TIMEOUT_SECONDS)

    def download(self, route: str, payload: object, into: Path) -> None:
        request = ("POST", f"{RUNNER_ROUTES}/{route}", self._authorization)
        for _ in range(_TRIES_ON_SERVER_ERROR):
            body = json.dumps(payload).encode()
            with self.send(*request, body, SLOW_CALL_TIMEOUT_SECONDS) as reply:
                if reply.status == HTTPStatus.UNAUTHORIZED:
                    raise Fenced("the platform has ended this session")
                if reply.status != HTTPStatus.OK:
                    raise OSError(reply.read(500).decode(errors="replace"))
                with (
                    suppress(ConnectionError, TimeoutError, HTTPException),
                    into.open("wb") as file,
                ):
                    shutil.copyfileobj(reply, file)
                    if not reply.length:  # Or it was cut short.
                        return
        raise OSError("the platform's reply was cut short each time")

    def _call(
        self,
        method: str,
        route: str,
        headers: Mapping[str, str],
        body: bytes | BinaryIO,
        timeout: float,
    ) -> dict[str, Any]:
        path = f"{RUNNER_ROUTES}/{route}"
        for _ in range(_TRIES_ON_SERVER_ERROR):
            with self.send(
                method, path, {**headers, **self._authorization}, body, timeout
            ) as reply:
                if reply.status == HTTPStatus.UNAUTHORIZED:
                    raise Fenced("the platform has ended this session")
                try:
                    answer = json.load(reply)
                except (OSError, HTTPException, ValueError):
                    continue  # The reply was cut short. Every call is safe to repeat.
                if reply.status != HTTPStatus.OK:
                    raise Rejected(answer.get("message", f"HTTP {reply.status}"))
                return answer
        raise Rejected("The platform's reply could not be read.")

    def objection_to(self, call: ToolCall) -> str | None:
        """Why the call may not go ahead, or None if it may. Only a plain yes is a yes."""
        try:
            ruling = self.post("rulings", asdict(call))
        except Rejected as rejection:
            return f"No ruling could be had: {rejection}"
        return None if ruling.get("allowed") is True else str(ruling.get("reason"))
