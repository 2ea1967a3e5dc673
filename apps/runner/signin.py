"""Signing in to private registries for a sandbox, which never holds their tokens.

Lock files and a registry's own answers name it by its real URL. So the proxy ends the client's
TLS itself, for these hosts alone, and makes each request again with the token added.
"""

import socket
import ssl
import tempfile
from collections.abc import Callable, Mapping, Sequence
from http import HTTPStatus
from http.client import HTTPConnection, HTTPResponse
from urllib.parse import unquote, urlsplit

from apps.runner import trust
from apps.runner.addresses import Refused, address_of
from apps.runner.egress import Target
from apps.runner.layout import Layout
from apps.runner.protocol import Job
from apps.runner.provisions import SignIn

_READS = ("GET", "HEAD")
_TIMEOUT_SECONDS = 300


def _at(sign_ins: Sequence[SignIn], target: Target, *, secure: bool) -> list[SignIn]:
    origin = ("https" if secure else "http", target.address)
    return [
        each for each in sign_ins if (urlsplit(each.url).scheme, address_of(each.url)) == origin
    ]


def sign_in_for(
    sign_ins: Sequence[SignIn], method: str, target: Target, *, secure: bool
) -> SignIn | None:
    """The closest one above the path. Only reads are signed, so a sandbox cannot publish."""
    path = unquote(target.path.partition("?")[0]).replace("\\", "/")
    if method not in _READS or any(part.startswith("..") for part in path.split("/")):
        return None
    above = [
        each
        for each in _at(sign_ins, target, secure=secure)
        if f"{path}/".startswith(unquote(urlsplit(each.url).path).rstrip("/") + "/")
    ]
    return max(above, key=lambda each: len(each.url), default=None)


class Doorman:
    def __init__(self, job: Job, layout: Layout, dial: Callable[[Target], socket.socket]) -> None:
        self._sign_ins = job.provisions.sign_ins
        self._dial = dial
        hosts = {address_of(each.url).rpartition(":")[0] for each in self._sign_ins}
        authority, identity = trust.issue(hosts)
        bundle = layout.inbox / trust.BUNDLE
        bundle.write_bytes(trust.known_authorities(job.toolchain.variables) + authority)
        self._outward = ssl.create_default_context(cafile=bundle)
        self._inward = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        with tempfile.NamedTemporaryFile(dir=layout.root, buffering=0) as file:
            file.write(identity)
            self._inward.load_cert_chain(file.name)

    def signs_in_to(self, target: Target, *, secure: bool) -> bool:
        return bool(_at(self._sign_ins, target, secure=secure))

    def pose_as_registry(self, client: socket.socket) -> ssl.SSLSocket:
        return self._inward.wrap_socket(client.dup(), server_side=True)

    def fetch(
        self, target: Target, method: str, headers: Mapping[str, str], body: bytes, *, secure: bool
    ) -> HTTPResponse:
        """A redirect goes back to the client, so the token never follows one."""
        sent = {name.lower(): value for name, value in headers.items()}
        sent |= {
            "host": target.host_header(usual_port=443 if secure else 80),
            "connection": "close",
        }
        if sign_in := sign_in_for(self._sign_ins, method, target, secure=secure):
            # Some servers take the method or the path from a header such as X-Original-URL.
            sent = {name: value for name, value in sent.items() if not name.startswith("x-")}
            sent["authorization"] = sign_in.authorization
        reply = self._exchange(target, method, sent, body, secure=secure)
        del reply.headers["Set-Cookie"]  # It may be as good as the token.
        if sign_in and reply.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            reply.close()  # Its words may quote the token.
            raise Refused(f"{sign_in.url} answered {reply.status}. Check that registry's secret.")
        return reply

    def _exchange(
        self, target: Target, method: str, headers: Mapping[str, str], body: bytes, *, secure: bool
    ) -> HTTPResponse:
        upstream = self._dial(target)
        upstream.settimeout(_TIMEOUT_SECONDS)
        if secure:
            upstream = self._outward.wrap_socket(upstream, server_hostname=target.host)
        with upstream:  # The reply keeps it open for as long as it is read.
            connection = HTTPConnection(target.host, target.port)
            connection.sock = upstream
            connection.request(method, target.path, body or None, headers)
            reply = HTTPResponse(upstream, method=method)
            reply.begin()
            return reply
