"""What a whole GitLab has: tokens, limits, pages, people, notes, webhooks and one project."""

import base64
import hmac
import itertools
import json
import math
import time
from datetime import datetime, timedelta
from functools import wraps
from urllib.parse import unquote, urlencode
from uuid import uuid4

from tests.integrations.gitlab.records import Note, now, quick_actions, stamp
from tests.integrations.standins import Hosted, Refuse, Reply, route

API = "/api/v4"
PROJECT = f"{API}/projects/[^/]+"
PROJECT_ID = 278
GUEST, DEVELOPER, MAINTAINER = 10, 30, 40


def locked(method):
    @wraps(method)
    def holding(self, *args, **kwargs):
        with self.lock:
            return method(self, *args, **kwargs)

    return holding


def refusal(status, message):
    return Refuse(status, {"message": message})


class Site(Hosted):
    """`tier` is "premium", "free" (no licence) or "community" (no paid code at all).

    `old` is a release whose approvals have no time, whose webhooks have no idempotency key, and
    which finds quick actions by a pattern.
    """

    service = "gitlab"
    api_path = API
    team = repository = "acme/platform/app"
    quota = 7200

    def __init__(self, folder, *, tier="premium", old=False, signing=False, personal=False):
        super().__init__(folder)
        self.tier, self.old = tier, old
        self.credentials = {"token": f"stand-in-{uuid4().hex}", "webhook_secret": uuid4().hex}
        if signing:
            key = base64.b64encode(uuid4().bytes * 2).decode()
            self.credentials["signing_token"] = f"whsec_{key}"
        self.token, self.scopes = self.credentials["token"], ["api"]
        self.expires_on = now().date() + timedelta(days=300)
        self.role = MAINTAINER
        """None once the account has been taken off the project."""
        self.quota_used = 0
        self.ids, self.users = itertools.count(1000), {}
        self.us = self.user("ada" if personal else f"project_{PROJECT_ID}_bot_5f3a")
        self.account_id = str(self.us["id"])
        self.commands_run = []
        self.settings = {
            "merge_method": "merge",
            "squash_option": "default_off",
            "remove_source_branch_after_merge": False,
            "only_allow_merge_if_pipeline_succeeds": False,
            "allow_merge_on_skipped_pipeline": None,
            "only_allow_merge_if_all_discussions_are_resolved": False,
        }
        if self.is_paid:
            self.settings |= {"merge_pipelines_enabled": False, "merge_trains_enabled": False}

    @property
    def is_paid(self):
        return self.tier == "premium"

    @property
    def web_url(self):
        return f"{self.url}/{self.team}"

    @locked
    def user(self, handle):
        if handle not in self.users:
            self.users[handle] = {"id": next(self.ids), "username": handle, "name": handle.title()}
        return self.users[handle]

    def person(self, handle):
        return str(self.user(handle)["id"])

    def handle_of(self, handle):
        return self.user(handle)["username"]

    def is_write(self, call):
        return call.method != "GET" and call.path.startswith(API)

    def admit(self, call):
        if not call.path.startswith("/api/"):
            return
        if self.revoked or call.headers.get("authorization") != f"Bearer {self.token}":
            raise refusal(401, "401 Unauthorized")
        self.quota_used += 1
        if (wait := self.limited_until - time.time()) > 0 or self.quota_used > self.quota:
            wait = math.ceil(wait) if wait > 0 else 3600
            headers = {"Retry-After": wait, "RateLimit-Reset": int(time.time()) + wait}
            raise Refuse(429, b"Retry later\n", headers)
        enough = {"api"} if self.is_write(call) else {"api", "read_api"}
        if not enough & set(self.scopes) and not call.path.endswith("_tokens/self"):
            said = "The request requires higher privileges than provided by the access token."
            raise Refuse(403, {"error": "insufficient_scope", "error_description": said})
        if call.path.startswith(f"{API}/projects/"):
            key = unquote(call.path.split("/")[4])
            if self.role is None or key not in (self.team, str(PROJECT_ID)):
                raise refusal(404, "404 Project Not Found")

    def finish(self, call, reply):
        left = max(self.quota - self.quota_used, 0)
        reply.headers |= {"RateLimit-Limit": self.quota, "RateLimit-Remaining": left}
        return reply

    def require_paid_code(self):
        if self.tier == "community":
            raise Refuse(404, {"error": "404 Not Found"})

    def page(self, call, items, *, most=100):
        number = int(call.query.get("page", 1))
        size = min(int(call.query.get("per_page", 20)), most)
        headers = {"X-Page": number, "X-Per-Page": size, "X-Total": len(items)}
        if number * size < len(items):
            query = urlencode(call.query | {"page": number + 1, "per_page": size})
            headers["Link"] = f'<{self.url}{call.path}?{query}>; rel="next"'
        return Reply(items[(number - 1) * size : number * size], headers=headers)

    def listed(self, call, records, *, filters=()):
        """By the parameters that lists share. GitLab ignores one that it does not know."""
        query = call.query
        known = {"page", "per_page", "order_by", "sort", "state", "updated_after", *filters}
        assert query.keys() <= known, f"GitLab would ignore {query.keys() - known}"
        if after := query.get("updated_after"):
            records = [each for each in records if each.updated_at >= datetime.fromisoformat(after)]
        if (state := query.get("state", "all")) != "all":
            records = [each for each in records if each.json()["state"] == state]
        assert query.get("order_by", "created_at") in ("created_at", "updated_at")
        return sorted(records, key=lambda each: each.id, reverse=query.get("sort") != "asc")

    def add_note(self, on, body, by, **traits):
        note = Note(next(self.ids), body, by, created_at=on.clock(), **traits)
        on.notes.append(note)
        on.touch()
        return note

    def record(self, on, body, by):
        return self.add_note(on, body, by, system=True)

    def write(self, on, text, by, **traits):
        """A comment, whose quick actions run."""
        body, commands = quick_actions(text, by_pattern=self.old)
        note = self.add_note(on, body, by, **traits)
        attributes = {"id": note.id, "note": body, "position": note.position, "action": "create"}
        self.announce("note", by, attributes, **self.noted(on))
        self.run(on, commands, by)
        return note

    def run(self, on, commands, by):
        for command, argument in commands:
            self.commands_run.append(command)
            self.obey(on, command, argument, by)

    def notes_page(self, call, on):
        return self.page(call, [note.json() for note in self.listed(call, on.notes)])

    def note_posted(self, call, on):
        if not call.json.get("body"):
            raise Refuse(400, {"error": "body is missing"})
        return Reply(self.write(on, call.json["body"], self.us).json(), 201)

    def said_by_us(self, on):
        return [note.body for note in on.notes if note.author is self.us and not note.system]

    def announce(self, kind, by, attributes, **rest):
        payload = {
            "object_kind": kind,
            "user": by,
            "project": {"id": PROJECT_ID, "path_with_namespace": self.team},
            "object_attributes": attributes | {"updated_at": stamp(now())},
        }
        event = f"{kind.replace('_', ' ').title()} Hook"
        self.emit(event, json.loads(json.dumps(payload | rest)), str(uuid4()))

    def signed(self, webhook):
        body = json.dumps(webhook.payload).encode()
        headers = {
            "Content-Type": "application/json",
            "X-Gitlab-Event": webhook.event,
            "X-Gitlab-Webhook-UUID": str(uuid4()),
            "X-Gitlab-Token": self.credentials["webhook_secret"],
        }
        if not self.old:
            headers["Idempotency-Key"] = webhook.id
        if token := self.credentials.get("signing_token"):
            headers |= self.signature(token, webhook.id, body, at=int(time.time()))
        return headers, body

    def signature(self, token, webhook_id, body, *, at):
        key = base64.b64decode(token.removeprefix("whsec_"))
        signed = hmac.digest(key, b"%s.%d.%s" % (webhook_id.encode(), at, body), "sha256")
        return {
            "webhook-id": webhook_id,
            "webhook-timestamp": str(at),
            "webhook-signature": f"v1,{base64.b64encode(signed).decode()}",
        }

    @route("GET", f"{API}/personal_access_tokens/self")
    def get_token(self, call):
        return {"id": 7, "active": True, "scopes": self.scopes, "expires_at": str(self.expires_on)}

    @route("GET", f"{API}/user")
    def get_user(self, call):
        return self.us

    @route("GET", f"{API}/users")
    def get_users(self, call):
        wanted = call.query.get("username", "").lower()
        return self.page(call, [u for name, u in self.users.items() if wanted in ("", name)])

    def simple_project(self):
        return {
            "id": PROJECT_ID,
            "path_with_namespace": self.team,
            "name_with_namespace": "Acme / Platform / App",
            "default_branch": "trunk",
            "http_url_to_repo": f"{self.web_url}.git",
            "web_url": self.web_url,
        }

    @route("GET", f"{API}/projects")
    def get_projects(self, call):
        assert call.query.get("membership") == "true", "That would list every public project."
        return self.page(call, [self.simple_project()] if self.role else [])

    @route("GET", PROJECT)
    def get_project(self, call):
        return self.simple_project() | {"archived": False} | self.settings

    @route("GET", rf"{PROJECT}/members/all/(\d+)")
    def get_member(self, call, user_id):
        if user_id != self.account_id:
            raise refusal(404, "404 Not found")
        return self.us | {"access_level": self.role}
