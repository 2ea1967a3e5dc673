"""GitHub's front door: accounts, Apps, quotas, ETags, pages and webhooks."""

import hashlib
import hmac
import itertools
import json
import secrets
import time
import uuid
from datetime import UTC, datetime
from functools import cache
from urllib.parse import urlencode

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.integrations.github import spec
from tests.integrations.standins import Hosted, Refuse, Reply, route

REPO = "/repos/acme/app"
APP_ID, INSTALLATION_ID = 4242, 77
APPS = {"rensei": APP_ID, "github-actions": 15368, "other-ci": 900}
PERMISSIONS = dict.fromkeys(["contents", "issues", "pull_requests", "workflows"], "write")
PERMISSIONS |= dict.fromkeys(["actions", "checks", "metadata", "statuses"], "read")
_NEEDS = {"/actions/": "actions", "/check-runs": "checks", "/pulls": "pull_requests"}


def stamp(seconds=None):
    return f"{datetime.fromtimestamp(seconds or time.time(), UTC):%Y-%m-%dT%H:%M:%SZ}"


def refuse(status, message, headers=None):
    body = {"message": message, "documentation_url": "https://docs.github.com/rest"}
    return Refuse(status, body, headers)


@cache
def private_key(name="the App's"):
    key = rsa.generate_private_key(65537, 2048)
    form = (serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL)
    return key.private_bytes(*form, serialization.NoEncryption()).decode(), key.public_key()


class Server(Hosted):
    service = "github"
    team = repository = "acme/app"

    def __init__(self, folder, *, app=False, enterprise=False):
        self.spec = spec.load(spec.ENTERPRISE if enterprise else spec.DOTCOM)
        self.make = self.spec.make
        self.api_path = "/api/v3" if enterprise else ""
        self.graphql_path = "/api/graphql" if enterprise else "/graphql"
        self.ids = itertools.count(1000)
        self.people = {}
        self.login = "rensei[bot]" if app else "rensei-bot"
        self.account_id = self.person(self.login)
        token = f"ghp_{secrets.token_hex(18)}"
        given = (
            {"app_id": str(APP_ID), "private_key": private_key()[0]} if app else {"token": token}
        )
        self.credentials = given | {"webhook_secret": secrets.token_hex(16)}
        self.is_app = app
        self.tokens = {} if app else {token: float("inf")}
        """When each expires."""
        self.scopes = "repo, workflow"
        """None for a fine-grained token."""
        self.permissions = dict(PERMISSIONS)
        self._minted_with = {}
        self.installations = {INSTALLATION_ID: "acme"}
        self.can_see_repository = True
        self.quota, self.quota_used = 5000, 0
        self.resets_at = time.time() + 3600
        self.secondary_limit = None
        """The headers of a secondary rate limit, while there is one."""
        super().__init__(folder)

    def person(self, handle):
        return str(self.people.setdefault(handle, next(self.ids)))

    def handle_of(self, handle):
        self.person(handle)
        return handle

    def expire_tokens(self):
        self.tokens = dict.fromkeys(self.tokens, 0)

    def accepts(self, token):
        return not self.revoked and self.tokens.get(token, 0) > time.time()

    def user(self, login):
        kind = "Organization" if login == "acme" else "Bot" if "[bot]" in login else "User"
        return self.make("simple-user", login=login, id=int(self.person(login)), type=kind)

    def app(self, slug):
        return self.make("integration", id=APPS[slug], slug=slug, name=slug)

    def is_write(self, call):
        if call.path.endswith("/graphql"):
            return call.json["query"].lstrip().startswith("mutation")
        return call.method != "GET" and not call.path.endswith(("/access_tokens", "-upload-pack"))

    def _is_api(self, call):
        return not call.path.startswith(("/acme/app.git/", "/storage/"))

    def admit(self, call):
        if not self._is_api(call):
            return
        is_graphql = call.path == self.graphql_path
        if not is_graphql and not call.path.startswith(f"{self.api_path}/"):
            raise Refuse(404, b"<html>Not Found</html>")
        call.path = "/graphql" if is_graphql else call.path.removeprefix(self.api_path)
        token = call.headers.get("authorization", "").removeprefix("Bearer ")
        if call.path.startswith("/app/"):
            self._admit_app(token)
        elif not self.accepts(token):
            raise refuse(401, "Bad credentials")
        self._admit_rate(is_graphql)
        if not is_graphql:
            self._admit_request(call, token)

    def _admit_app(self, token):
        try:
            options = {"require": ["iat", "exp", "iss"]}
            claims = jwt.decode(token, private_key()[1], ["RS256"], options, issuer=str(APP_ID))
        except jwt.PyJWTError:
            raise refuse(401, "A JSON web token could not be decoded") from None
        if claims["exp"] > time.time() + 600:
            raise refuse(401, "'Expiration time' claim ('exp') is too far in the future")
        if self.revoked:
            raise refuse(403, "This installation has been suspended")

    def _is_exhausted(self):
        return self.limited_until > time.time() or self.quota_used >= self.quota

    def _admit_rate(self, is_graphql):
        if self.secondary_limit is not None:
            raise refuse(403, "You have exceeded a secondary rate limit.", self.secondary_limit)
        if self._is_exhausted():
            message = f"API rate limit exceeded for user ID {self.account_id}."
            if is_graphql:
                raise Refuse(200, {"errors": [{"type": "RATE_LIMITED", "message": message}]})
            raise refuse(403, message)

    def _admit_request(self, call, token):
        asked = (call.method, call.path)
        if not self.spec.operation(*asked) and spec.load(spec.DOTCOM).operation(*asked):
            raise refuse(404, "Not Found")
        body = call.json if call.content else None
        self._note(call, self.spec.judge_request(*asked, call.query, body))
        if call.headers.get("x-github-api-version") != "2022-11-28":
            self._note(call, ["it does not name the version that the description is of"])
        if call.path.startswith(REPO) and not self.can_see_repository:
            raise refuse(404, "Not Found")
        needed = next((name for part, name in _NEEDS.items() if part in call.path), "metadata")
        if needed not in self.permissions or needed not in self._minted_with.get(token, [needed]):
            accepted = {"X-Accepted-GitHub-Permissions": f"{needed}=read"}
            raise refuse(403, "Resource not accessible by integration", accepted)

    def _note(self, call, mismatches):
        self.violations += [f"{call.method} {call.path}: {each}" for each in mismatches]

    def finish(self, call, reply):
        if not self._is_api(call):
            return reply
        if self.spec.operation(call.method, call.path) and not isinstance(reply.body, bytes):
            self._note(
                call, self.spec.judge_reply(call.method, call.path, reply.status, reply.body)
            )
        if call.method == "GET" and reply.status == 200:
            etag = f'W/"{hashlib.sha256(json.dumps(reply.body).encode()).hexdigest()}"'
            unchanged = call.headers.get("if-none-match") == etag
            reply = Reply(None, 304) if unchanged else reply
            reply.headers |= {"ETag": etag}
        if reply.status not in (304, 401) and not self._is_exhausted():
            self.quota_used += 1
        is_limited = self.limited_until > time.time()
        reply.headers |= {
            "X-RateLimit-Limit": self.quota,
            "X-RateLimit-Remaining": 0 if is_limited else max(0, self.quota - self.quota_used),
            "X-RateLimit-Reset": int(self.limited_until if is_limited else self.resets_at) + 1,
        }
        if self.scopes is not None and not self.is_app:
            reply.headers["X-OAuth-Scopes"] = self.scopes
        return reply

    def page(self, call, items, render=lambda item: item, *, under=None, most=100):
        size = min(int(call.query.get("per_page", 30)), most)
        number = int(call.query.get("page", 1))
        shown = [render(item) for item in items[(number - 1) * size : number * size]]
        following = f"{self.api_url}{call.path}?{urlencode(call.query | {'page': number + 1})}"
        headers = {"Link": f'<{following}>; rel="next"'} if number * size < len(items) else {}
        return Reply({"total_count": len(items), under: shown} if under else shown, 200, headers)

    def announce(self, event, by, **payload):
        usual = {"repository": {"full_name": self.repository}, "sender": self.user(by)}
        self.emit(event, payload | usual, str(uuid.uuid4()))

    def signed(self, webhook):
        body = json.dumps(webhook.payload).encode()
        signature = hmac.new(self.credentials["webhook_secret"].encode(), body, "sha256")
        headers = {
            "Content-Type": "application/json",
            "X-GitHub-Event": webhook.event,
            "X-GitHub-Delivery": webhook.id,
            "X-GitHub-Hook-ID": "1",
            "X-Hub-Signature-256": f"sha256={signature.hexdigest()}",
        }
        return headers, body

    @route("GET", "/user")
    def get_viewer(self, call):
        if self.is_app:
            raise refuse(403, "Resource not accessible by integration")
        return self.get_user(call, self.login)

    @route("GET", "/users/([^/]+)")
    def get_user(self, call, login):
        if login == "nobody":
            raise refuse(404, "Not Found")
        return self.make("public-user", **self.user(login))

    @route("GET", "/apps/([^/]+)")
    def get_app(self, call, slug):
        if slug not in APPS:
            raise refuse(404, "Not Found")
        return self.app(slug)

    @route("GET", "/app/installations")
    def list_installations(self, call):
        return self.page(call, list(self.installations), lambda it: self.get_installation(call, it))

    @route("GET", r"/app/installations/(\d+)")
    def get_installation(self, call, number):
        if int(number) not in self.installations:
            raise refuse(404, "Not Found")
        return self.make(
            "installation",
            id=int(number),
            app_id=APP_ID,
            app_slug="rensei",
            account=self.user(self.installations[int(number)]),
            html_url=f"{self.url}/settings/installations/{number}",
            permissions=self.permissions,
        )

    @route("POST", r"/app/installations/(\d+)/access_tokens")
    def mint_token(self, call, number):
        self.get_installation(call, number)
        token = f"ghs_{APP_ID}_{secrets.token_urlsafe(120)}"
        self.tokens[token] = time.time() + 3600
        self._minted_with[token] = set(self.permissions)
        return Reply({"token": token, "expires_at": stamp(self.tokens[token])}, 201)
