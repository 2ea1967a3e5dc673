"""The few calls of Docker's Engine API that a pool needs."""

import io
import json
import ssl
import tarfile
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import httpx

from apps.core.errors import Unavailable
from apps.core.text import one_line
from apps.pools.remote import Remote, trusting

_WRITTEN_FOR = (1, 41)
_PULL_SECONDS = 600


def _tls(ca_certificate: str, credential: str) -> ssl.SSLContext:
    context = trusting(ca_certificate)
    with NamedTemporaryFile("w") as file:  # OpenSSL reads a key from nowhere else.
        file.write(credential)
        file.flush()
        try:
            context.load_cert_chain(file.name, password="")
        except ssl.SSLError:
            wanted = "a client certificate and its key, as PEM with no passphrase"
            raise Unavailable(f"The pool's credential must be {wanted}.") from None
    return context


def _version(text: object) -> tuple[int, ...]:
    return tuple(int(part) for part in str(text).split(".") if part.isdecimal())


class Engine(Remote):
    def __init__(self, address: str, *, ca_certificate: str, credential: str) -> None:
        name = f"The Docker engine at {address}"
        if address.startswith("unix://"):
            transport = httpx.HTTPTransport(uds=address.removeprefix("unix://"), verify=False)
            super().__init__(name, base_url="http://docker", transport=transport)
        else:
            super().__init__(name, base_url=address, verify=_tls(ca_certificate, credential))

    def agree_on_a_version(self) -> None:
        """Ours, or the oldest that a later engine still speaks."""
        reply = self.call("GET", "/version")
        newest, oldest = (_version(self.read(reply, n)) for n in ("ApiVersion", "MinAPIVersion"))
        if newest < _WRITTEN_FOR or self.read(reply, "Os") != "linux":
            raise Unavailable(f"{self.name} must be 20.10 or later, and run Linux containers.")
        self.base_url = self.base_url.join("/v{}.{}".format(*max(oldest, _WRITTEN_FOR)))

    def has_image(self, image: str) -> bool:
        return self.call("GET", f"/images/{image}/json", or_else=[404]).is_success

    def pull_if_missing(self, image: str) -> None:
        if self.has_image(image):
            return
        reply = self.call(
            "POST", "/images/create", params={"fromImage": image}, timeout=_PULL_SECONDS
        )
        with suppress(ValueError, LookupError, TypeError):  # A failure is the stream's last line.
            cause = one_line(json.loads(reply.text.splitlines()[-1])["error"])
            raise Unavailable(f"{image} could not be pulled ({cause}). Try `docker pull` there.")

    def create(self, container: str, config: dict[str, Any]) -> None:
        self.call("POST", "/containers/create", params={"name": container}, json=config)

    def put_file(self, container: str, path: Path, content: bytes) -> None:
        entry, archive = tarfile.TarInfo(path.name), io.BytesIO()
        entry.size = len(content)
        with tarfile.open(fileobj=archive, mode="w") as tar:
            tar.addfile(entry, io.BytesIO(content))
        self.call(
            "PUT",
            f"/containers/{container}/archive",
            params={"path": str(path.parent)},
            headers={"Content-Type": "application/x-tar"},
            content=archive.getvalue(),
        )

    def start(self, container: str) -> None:
        self.call("POST", f"/containers/{container}/start", or_else=[304])

    def is_running(self, container: str) -> bool:
        reply = self.call("GET", f"/containers/{container}/json", or_else=[404])
        return reply.is_success and bool(self.read(reply, "State", "Running"))

    def kill(self, container: str) -> None:
        self.call("POST", f"/containers/{container}/kill", or_else=[404, 409])

    def remove(self, container: str) -> None:
        """With any volume that its image asked for. Named volumes stay."""
        everything = {"force": "true", "v": "true"}
        path = f"/containers/{container}"
        self.call("DELETE", path, params=everything, or_else=[404], failure=OSError)

    def remove_volume(self, volume: str) -> None:
        self.call("DELETE", f"/volumes/{volume}", or_else=[404], failure=OSError)
