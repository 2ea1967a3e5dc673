import socket
import subprocess
from contextlib import suppress

import httpx

from tests.support.programs import installed
from tests.support.waiting import eventually

KEY_ID, KEY = "rensei-tests", "only-on-loopback"


class Bucket:
    """rclone's S3 server, on loopback."""

    def __init__(self, folder):
        programs = installed("rclone", ["rclone"])
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = f"127.0.0.1:{free.getsockname()[1]}"
        self.url, self.folder = f"http://{address}", folder / "casts"
        self.folder.mkdir(parents=True)
        serve = ["serve", "s3", folder, "--addr", address, "--auth-key", f"{KEY_ID},{KEY}"]
        self._server = subprocess.Popen([programs / "rclone", *serve], env={"HOME": folder})
        eventually(self._answers)

    def _answers(self):
        with suppress(httpx.TransportError):
            return httpx.get(self.url, trust_env=False)

    def close(self):
        self._server.kill()
        self._server.wait()
