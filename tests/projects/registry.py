"""A private registry over HTTPS, with one package for pip and one for npm."""

import io
import json
import ssl
import tarfile
import threading
import zipfile
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from apps.runner import trust

TOKEN = "npm-token-0123456789"
USERNAME, PASSWORD = "builder", "pass/word@0123456789"
_WHEEL = "greeting-1.0-py3-none-any.whl"


def _wheel():
    files = {
        "greeting.py": "WORD = 'hello from pip'\n",
        "greeting-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n",
        "greeting-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
        "greeting-1.0.dist-info/RECORD": "",
    }
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def _tarball(package):
    content = io.BytesIO()
    files = {"package.json": json.dumps(package), "index.js": "console.log('hello from npm')"}
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(f"package/{name}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return content.getvalue()


class Registry:
    def __init__(self, folder):
        self.requests = []
        """The method, path and `Authorization` of each."""
        authority, identity = trust.issue(["localhost"])
        self.authority = folder / "authority.pem"
        self.authority.write_bytes(authority)
        (folder / "identity.pem").write_bytes(identity)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(folder / "identity.pem")
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.socket = context.wrap_socket(self._http.socket, server_side=True)
        self._http.registry = self
        self.address = f"localhost:{self._http.server_port}"
        self.url = f"https://{self.address}"
        threading.Thread(target=self._http.serve_forever, args=[0.02], daemon=True).start()

    def respond(self, path, authorization):
        basic = b64encode(f"{USERNAME}:{PASSWORD}".encode()).decode()
        if authorization != (f"Bearer {TOKEN}" if path.startswith("/npm/") else f"Basic {basic}"):
            return 401, "text/plain", f"I do not know {authorization}.".encode()
        package = {"name": "@acme/greeting", "version": "1.0.0"}
        release = package | {"dist": {"tarball": f"{self.url}/npm/greeting.tgz"}}
        listing = {"dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": release}, **package}
        link = f'<a href="{self.url}/python/files/{_WHEEL}">{_WHEEL}</a>'
        return {
            "/python/simple/greeting/": (200, "text/html", link.encode()),
            f"/python/files/{_WHEEL}": (200, "application/zip", _wheel()),
            "/npm/@acme%2fgreeting": (200, "application/json", json.dumps(listing).encode()),
            "/npm/greeting.tgz": (200, "application/gzip", _tarball(package)),
        }.get(path, (404, "text/plain", b""))

    def close(self):
        self._http.shutdown()
        self._http.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        registry, authorization = self.server.registry, self.headers["Authorization"]
        registry.requests.append((self.command, self.path, authorization))
        status, kind, content = registry.respond(self.path, authorization)
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Set-Cookie", "session=as-good-as-the-token")
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else content)

    do_HEAD = do_PUT = do_GET  # noqa: N815

    def log_message(self, *args):
        pass
