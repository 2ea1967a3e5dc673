"""Where a request to the proxy wants to go."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self
from urllib.parse import urlsplit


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

    def host_header(self, *, usual_port: int) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port == usual_port else f"{host}:{self.port}"

    def request(self, method: str, headers: Mapping[str, str], body: bytes) -> bytes:
        """A plain HTTP request. It closes the connection: the next may be for another host."""
        own = {
            "Host": self.host_header(usual_port=80),
            "Connection": "close",
            "Content-Length": str(len(body)),
        }
        lines = [f"{name}: {value}" for name, value in {**headers, **own}.items()]
        head = "\r\n".join([f"{method} {self.path} HTTP/1.1", *lines, "", ""])
        return head.encode("latin-1") + body
