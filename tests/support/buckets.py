import shutil
import socket
import subprocess
from contextlib import suppress
from uuid import uuid4

import httpx

from rensei.home import cache_folder
from rensei.stack.programs import download
from tests.support.waiting import eventually

KEY_ID, KEY = "rensei-tests", "only-on-loopback"


class Bucket:
    """rclone's S3 server, on loopback."""

    def __init__(self, folder):
        programs = cache_folder() / "test-packages" / "rclone"
        if not programs.exists():
            download(["rclone"], scratch := programs.with_name(uuid4().hex))
            with suppress(OSError):
                scratch.rename(programs)
            shutil.rmtree(scratch, ignore_errors=True)
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = f"127.0.0.1:{free.getsockname()[1]}"
        self.url, self.folder = f"http://{address}", folder / "casts"
        self.folder.mkdir(parents=True)
        serve = ["serve", "s3", folder, "--addr", address, "--auth-key", f"{KEY_ID},{KEY}"]
        self._server = subprocess.Popen([programs / "bin/rclone", *serve], env={"HOME": folder})
        eventually(self._answers)

    def _answers(self):
        with suppress(httpx.TransportError):
            return httpx.get(self.url, trust_env=False)

    def close(self):
        self._server.kill()
        self._server.wait()
