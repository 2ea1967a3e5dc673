"""The outward half of the proxy. The door calls it only after a ruling has allowed the host."""

import socket
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self
from urllib.parse import urlsplit

_CONNECT_TIMEOUT_SECONDS = 20


@dataclass(frozen=True)
class Target:
    host: str
    port: int
    path: str

    @classmethod
    def parse(cls, method: str, request_target: str) -> Self:
        tunnel = method == "CONNECT"
        url = urlsplit(f"//{request_target}" if tunnel else request_target)
        if not url.hostname or not (tunnel or url.scheme == "http"):
            raise ValueError("The proxy takes CONNECT host:port, or an http:// URL.")
        path = (url.path or "/") + (f"?{url.query}" if url.query else "")
        return cls(url.hostname, url.port or (443 if tunnel else 80), path)

    @property
    def address(self) -> str:
        return f"{self.host}:{self.port}"

    def connect(self) -> socket.socket:
        connection = socket.create_connection((self.host, self.port), _CONNECT_TIMEOUT_SECONDS)
        connection.settimeout(None)
        return connection

    def request(self, method: str, headers: Mapping[str, str], body: bytes) -> bytes:
        """A plain HTTP request. It closes the connection: the next may be for another host."""
        own = {
            "Host": self.address.removesuffix(":80"),
            "Connection": "close",
            "Content-Length": str(len(body)),
        }
        lines = [f"{name}: {value}" for name, value in {**headers, **own}.items()]
        head = "\r\n".join([f"{method} {self.path} HTTP/1.1", *lines, "", ""])
        return head.encode("latin-1") + body
