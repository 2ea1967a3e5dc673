"""The sandbox's one socket. Requests go on to the platform; proxy requests go out, if they may."""

import json
import secrets
import socket
import socketserver
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from apps.runner import branches, egress, inside
from apps.runner.addresses import Guard, Refused
from apps.runner.platform import SLOW_CALL_TIMEOUT_SECONDS, Fenced, Platform
from apps.runner.protocol import (
    AGENT_ROUTES,
    BRANCH_HEADER,
    DOOR_HOST_HEADER,
    ERRAND_HEADER,
    FROM_PROVIDER_HEADER,
    MAX_REQUEST_BYTES,
    REQUEST_KEY_HEADER,
    ToolCall,
)
from apps.runner.spool import Spool

if TYPE_CHECKING:
    from apps.runner.signin import Doorman

_MAX_CONNECTIONS = 128
_SMALL_REPLY_BYTES = 65536
_ESTABLISHED = b"HTTP/1.1 200 Connection established\r\n\r\n"
_NOT_PASSED_ON = {
    "connection",
    "content-length",
    "cookie",
    "expect",
    "host",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "transfer-encoding",
    "upgrade",
}
_WITHOUT_A_BODY = (HTTPStatus.NO_CONTENT, HTTPStatus.NOT_MODIFIED)


@dataclass(frozen=True)
class Knock:
    method: str
    path: str
    headers: dict[str, str]
    body: bytes


Route = Callable[[Knock], dict[str, Any] | HTTPResponse]
"""Answers a request in the runner: with JSON, or with another server's reply."""


class Door(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True
    request_queue_size = _MAX_CONNECTIONS

    def __init__(
        self,
        path: str,
        platform: Platform,
        spool: Spool,
        *,
        token: str,
        tree: Path,
        private_addresses: Iterable[str] = (),
    ) -> None:
        super().__init__(path, _Visit)
        self.platform = platform
        self.spool = spool
        self.token = token
        self.tree = tree
        self.routes: dict[str, Route] = {}
        """By the first part of the path. Any other request goes on to the platform."""
        self.run_errand: Callable[[dict[str, Any]], dict[str, Any]] | None = None
        self.fetch: Callable[[list[str]], None] = lambda commits: None
        """Brings commits to this machine, if the mirror is a copy."""
        self.under_way: set[object] = set()
        """The requests that are being answered. An agent that waits for one has not stalled."""
        self.setting_up = False
        self.doorman: Doorman | None = None
        self.refused_hosts: set[str] = set()
        """Those that the policy refused."""
        self.last_obstacle = ""
        """Why a host that the policy allowed was of no use, with the remedy."""
        self.guard = Guard(private_addresses)
        self._room = threading.Semaphore(_MAX_CONNECTIONS)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    @property
    def is_calling_the_model(self) -> bool:
        visits = (each for each in tuple(self.under_way) if isinstance(each, _Visit))
        return any(visit.path.startswith("/model/") for visit in visits)

    def dial(self, target: egress.Target) -> socket.socket:
        """Connect to a host that needs no further ruling. Raises `OSError` if it cannot."""
        return self.guard.connect(target.host, target.port)

    def process_request(self, request: Any, client_address: Any) -> None:
        self._room.acquire()
        super().process_request(request, client_address)

    def shutdown_request(self, request: Any) -> None:
        super().shutdown_request(request)
        self._room.release()


class _BadRequest(Exception):
    pass


class _Visit(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: Door

    def handle(self) -> None:
        with suppress(ConnectionError):  # A client may drop a connection that it had kept open.
            super().handle()

    def _serve(self) -> None:
        self.server.under_way.add(self)
        try:
            self._direct()
        except (_BadRequest, ValueError) as error:
            self._refuse(HTTPStatus.BAD_REQUEST, str(error))
        except Fenced as fenced:
            self._refuse(HTTPStatus.UNAUTHORIZED, f"This session is over: {fenced}.")
        except (OSError, HTTPException):
            self.close_connection = True  # Cut, so that half a reply cannot pass for a whole one.
        finally:
            self.server.under_way.discard(self)

    do_CONNECT = do_DELETE = do_GET = do_HEAD = do_PATCH = do_POST = do_PUT = _serve  # noqa: N815

    def _direct(self) -> None:
        if not self.path.startswith("/"):
            self._proxy()
        elif route := self.server.routes.get(self.path.split("/")[1]):
            self._answer(route)
        else:
            self._pass_to_platform()

    def _headers(self) -> dict[str, str]:
        return {k: v for k, v in self.headers.items() if k.lower() not in _NOT_PASSED_ON}

    def _body(self) -> bytes:
        body = bytearray()
        chunked = self.headers.get("Transfer-Encoding", "").lower() == "chunked"
        while True:
            if chunked:
                size = int(self.rfile.readline(64).split(b";")[0], 16)
            else:
                size = int(self.headers.get("Content-Length", 0))
            if not 0 <= size <= MAX_REQUEST_BYTES - len(body):
                raise _BadRequest("A request may hold at most 32 MiB.")
            body += self.rfile.read(size)
            if chunked:
                self.rfile.readline(2)
            if not chunked or size == 0:
                return bytes(body)

    def _answer(self, route: Route) -> None:
        answer = route(Knock(self.command, self.path, self._headers(), self._body()))
        if isinstance(answer, dict):
            self._send_json(HTTPStatus.OK, answer)
        else:
            with answer:
                self._relay(answer)

    def _pass_to_platform(self) -> None:
        if ".." in unquote(self.path):
            raise _BadRequest("A path may not hold `..`.")
        path = AGENT_ROUTES + self.path
        # The socket is the session's own, and some harnesses have no way to send a key.
        headers = {name.lower(): value for name, value in self._headers().items()}
        headers["authorization"] = f"Bearer {self.server.token}"
        headers[REQUEST_KEY_HEADER] = secrets.token_hex(16)
        headers[DOOR_HOST_HEADER] = self.headers.get("Host", "")
        body = self._body()
        with self.server.platform.send(
            self.command, path, headers, body, SLOW_CALL_TIMEOUT_SECONDS
        ) as reply:
            if reply.getheader(FROM_PROVIDER_HEADER):
                if reply.status == HTTPStatus.OK:
                    self.server.spool.mail.acknowledge_those_in(body)
            elif order := reply.getheader(BRANCH_HEADER):
                self._add_branch(*order.split())
            elif reply.getheader(ERRAND_HEADER) and (run_errand := self.server.run_errand):
                self._send_json(HTTPStatus.OK, run_errand(json.load(reply)))
                return
            self._relay(reply)

    def _add_branch(self, branch: str, commit: str) -> None:
        try:
            self.server.fetch([commit])
            branches.point(self.server.tree, branch=branch, commit=commit)
        except OSError as error:
            advice = f"Use the commit {commit} without it."
            raise _BadRequest(
                f"The branch cannot be made ({error.strerror or error}). {advice}"
            ) from None

    def _relay(self, reply: HTTPResponse) -> None:
        self.send_response_only(reply.status)
        for name, value in reply.getheaders():
            if name.lower() not in _NOT_PASSED_ON:
                self.send_header(name, value)
        if self.command == "HEAD" and (length := reply.getheader("Content-Length")):
            self.send_header("Content-Length", length)
        if self.command == "HEAD" or reply.status in _WITHOUT_A_BODY:
            self.end_headers()
            return
        if reply.length is not None and reply.length <= _SMALL_REPLY_BYTES:
            self._end_with(reply.read())
            return
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        while chunk := reply.read1(65536):
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        if reply.length:
            raise HTTPException("The reply was cut short.")
        self.wfile.write(b"0\r\n\r\n")

    def _proxy(self) -> None:
        target = egress.Target.parse(self.command, self.path)
        call = ToolCall("net.connect", target.address, "setup" if self.server.setting_up else "")
        if objection := self.server.platform.objection_to(call):
            self.server.refused_hosts.add(target.address)
            self.server.spool.add("error", f"Refused {target.address}: {objection}")
            self._refuse(HTTPStatus.FORBIDDEN, objection)
            return
        doorman, tunnel = self.server.doorman, self.command == "CONNECT"
        if not (doorman and doorman.signs_in_to(target, secure=tunnel)):
            self._pass_through(target)
        elif tunnel:
            self.close_connection = True
            self.wfile.write(_ESTABLISHED)
            with doorman.pose_as_registry(self.connection) as connection:
                _RegistryVisit(connection, target, self.server)
        else:
            self._sign_in(target, secure=False)

    def _pass_through(self, target: egress.Target) -> None:
        self.close_connection = True
        try:
            upstream = self.server.dial(target)
        except OSError as error:
            self._give_up_on(target, error)
            return
        with upstream:
            if self.command == "CONNECT":
                self.wfile.write(_ESTABLISHED)
            else:
                upstream.sendall(target.request(self.command, self._headers(), self._body()))
            inside.splice(self.connection, upstream)

    def _sign_in(self, target: egress.Target, *, secure: bool) -> None:
        assert self.server.doorman is not None
        request = (self.command, self._headers(), self._body())
        try:
            reply = self.server.doorman.fetch(target, *request, secure=secure)
        except OSError as error:
            self._give_up_on(target, error)
            return
        with reply:
            self._relay(reply)

    def _give_up_on(self, target: egress.Target, error: OSError) -> None:
        refused = isinstance(error, Refused)
        message = str(error) if refused else f"Cannot reach {target.address}: {error}"
        self.server.last_obstacle = message
        self.server.spool.add("error", message)
        self._refuse(HTTPStatus.FORBIDDEN if refused else HTTPStatus.BAD_GATEWAY, message)

    def _refuse(self, status: HTTPStatus, message: str) -> None:
        self._send_json(status, {"code": status.name.lower(), "message": message})

    def _send_json(self, status: HTTPStatus, answer: dict[str, Any]) -> None:
        body = json.dumps(answer).encode()
        with suppress(OSError):
            self.send_response_only(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Connection", "close")
            self._end_with(body)

    def _end_with(self, body: bytes) -> None:
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args: Any, **kwargs: Any) -> None:
        """A request line is the agent's text, and may hold a secret."""


class _RegistryVisit(_Visit):
    """The requests inside a tunnel. Whatever they name, they go to the host that was ruled on."""

    def __init__(self, connection: socket.socket, registry: egress.Target, door: Door) -> None:
        self._registry = registry
        super().__init__(connection, "", door)

    def _direct(self) -> None:
        if not self.path.startswith("/"):
            raise _BadRequest("A request to a registry names a path.")
        self._sign_in(replace(self._registry, path=self.path), secure=True)
