"""What every stand-in for a hosted service shares: routes, faults, webhooks and git."""

import base64
import json
import re
import subprocess
import threading
import time
import traceback
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import import_module
from urllib.parse import parse_qsl, unquote, urlsplit

import httpx

from apps.runner.git import EXECUTABLE, ISOLATED

TRACKERS = ["linear", "github", "gitlab", "jira", "asana"]
FORGES = ["github", "gitlab"]


def stand_in_for(name):
    return import_module(f"tests.integrations.{name}.standin").StandIn


@dataclass
class Call:
    method: str
    path: str
    query: dict
    headers: dict
    content: bytes
    status: int = 0

    @property
    def json(self):
        return json.loads(self.content or "{}")


@dataclass
class Reply:
    body: object = None
    """Bytes as they are, and anything else as JSON."""
    status: int = 200
    headers: dict = field(default_factory=dict)


class Refuse(Exception):
    """Raise it anywhere in a route, to answer with an error."""

    def __init__(self, status, body, headers=None):
        self.reply = Reply(body, status, headers or {})


@dataclass
class Webhook:
    event: str
    payload: dict
    id: str


def route(method, pattern):
    """The method is given the call and the pattern's groups. It returns a `Reply` or JSON."""

    def mark(handler):
        handler.routes = [*getattr(handler, "routes", []), (method, re.compile(pattern))]
        return handler

    return mark


class Hosted:
    """A stateful service on loopback. A subclass adds routes, and what people do there."""

    service = ""
    api_path = ""
    credentials = {}
    """What a person would give to `rensei connect`, with the `webhook_secret`."""

    def __init__(self, folder):
        self.folder = folder
        self.calls, self.webhooks, self.violations = [], [], []
        self.hook_url = None
        """While it is None, webhooks are recorded and not sent."""
        self.lock = threading.RLock()
        self.limited_until = 0
        self.revoked = False
        self._faults = []
        self._routes = [
            (method, pattern, getattr(self, name))
            for name in dir(type(self))
            for method, pattern in getattr(getattr(type(self), name), "routes", [])
        ]
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _handler_for(self))
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=[0.02], daemon=True).start()

    @property
    def api_url(self):
        return self.url + self.api_path

    def close(self):
        self._http.shutdown()
        self._http.server_close()

    def admit(self, call):
        """Raise `Refuse`, as the service does, for a bad token, `revoked` or `limited_until`."""
        raise NotImplementedError

    def finish(self, call, reply):
        """The last look at a reply: add headers, or note what breaks the spec in `violations`."""
        return reply

    def signed(self, webhook):
        """The headers and the body of a webhook, as the service would send it now."""
        raise NotImplementedError

    def is_second_page(self, call):
        return call.query.get("page") == "2"

    def is_write(self, call):
        return call.method != "GET"

    def limit_rate(self, seconds):
        self.limited_until = time.time() + seconds

    def fail(self, when, *, times=1, status=502, after_acting=False):
        """Answer matching calls with an error. `after_acting` is a reply that is lost."""
        self._faults += [(when, status, after_acting)] * times

    def heal(self):
        self._faults.clear()

    def emit(self, event, payload, webhook_id):
        webhook = Webhook(event, payload, webhook_id)
        self.webhooks.append(webhook)
        if self.hook_url:
            threading.Thread(target=self._try_to_deliver, args=[webhook], daemon=True).start()

    def _try_to_deliver(self, webhook):
        try:
            self.deliver(webhook)
        except httpx.HTTPError:
            return  # As when the platform is down: the event is missed.

    def deliver(self, webhook, url=None):
        headers, body = self.signed(webhook)
        with httpx.Client(trust_env=False, verify=False, timeout=60) as client:
            return client.post(url or self.hook_url, headers=headers, content=body)

    def assert_no_violations(self):
        assert not self.violations, "\n".join(self.violations[:5])

    def answer(self, call):
        with self.lock:
            self.calls.append(call)
            fault = next((each for each in dict.fromkeys(self._faults) if each[0](call)), None)
            if fault:
                self._faults.remove(fault)
            if fault is None or fault[2]:
                reply = self._act(call)
            if fault:
                reply = Reply(b"<html>Something went wrong</html>", fault[1])
            call.status = reply.status
            return reply

    def _act(self, call):
        try:
            try:
                reply = self._route(call)
            except Refuse as refusal:
                reply = refusal.reply
            return self.finish(call, reply if isinstance(reply, Reply) else Reply(reply))
        except Exception:
            self.violations.append(f"{call.method} {call.path}: {traceback.format_exc()}")
            return Reply(b"The stand-in raised", 500)

    def _route(self, call):
        self.admit(call)
        for method, pattern, handler in self._routes:
            if method == call.method and (match := pattern.fullmatch(call.path)):
                return handler(call, *(unquote(group or "") for group in match.groups()))
        self.violations.append(f"There is no route {call.method} {call.path}")
        return Reply({"message": "Not Found"}, 404)

    def serve_git(self, call, *, path, accepts):
        """Git's own smart HTTP over the bare repositories in `folder`."""
        login = call.headers.get("authorization", "").removeprefix("Basic ")
        user, _, password = base64.b64decode(login).decode().partition(":")
        if not accepts(user, password):
            return Reply(b"Authentication failed", 401, {"WWW-Authenticate": 'Basic realm="git"'})
        variables = {
            "GIT_PROJECT_ROOT": str(self.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": user,
            "REQUEST_METHOD": call.method,
            "PATH_INFO": path,
            "QUERY_STRING": "&".join(f"{name}={value}" for name, value in call.query.items()),
            "CONTENT_TYPE": call.headers.get("content-type", ""),
            "CONTENT_LENGTH": str(len(call.content)),
            "HTTP_CONTENT_ENCODING": call.headers.get("content-encoding", ""),
            "GIT_PROTOCOL": call.headers.get("git-protocol", ""),
        }
        output = subprocess.run(
            [EXECUTABLE, "http-backend"],
            env=ISOLATED | variables,
            input=call.content,
            capture_output=True,
        ).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return Reply(body, int(headers.pop("Status", "200").split()[0]), headers)


def _handler_for(service):
    class Handler(BaseHTTPRequestHandler):
        def _serve(self):
            target = urlsplit(self.path)
            headers = {name.lower(): value for name, value in self.headers.items()}
            query = dict(parse_qsl(target.query, keep_blank_values=True))
            reply = service.answer(Call(self.command, target.path, query, headers, self._content()))
            raw = reply.body is None or isinstance(reply.body, bytes)
            content = (reply.body or b"") if raw else json.dumps(reply.body).encode()
            usual = {"Content-Type": "text/plain" if raw else "application/json"}
            self.send_response(reply.status)
            for name, value in (usual | reply.headers | {"Content-Length": len(content)}).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content)

        def _content(self):
            if self.headers.get("Transfer-Encoding") != "chunked":
                return self.rfile.read(int(self.headers.get("Content-Length", 0)))
            content = b""
            while size := int(self.rfile.readline(), 16):
                content += self.rfile.read(size + 2)[:-2]
            return content

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _serve  # noqa: N815

        def log_message(self, *args):
            pass

    return Handler
