"""Vercel's REST API and its webhooks."""

import base64
import hashlib
import hmac
import json
import time
from uuid import uuid4

from tests.integrations.standins import Hosted, Refuse, route

PAGE_SIZE = 50
TEAM_ID = "team_acme"
EVENTS = {
    "BUILDING": "deployment.created",
    "READY": "deployment.succeeded",
    "ERROR": "deployment.error",
    "CANCELED": "deployment.canceled",
}


def error(status, code, message, headers=None, **more):
    return Refuse(status, {"error": {"code": code, "message": message, **more}}, headers)


class StandIn(Hosted):
    service = "vercel"
    credentials = {"token": "vercel-token", "team": "acme", "webhook_secret": "vercel-made-this"}
    account_id = "usr_rensei"

    def __init__(self, folder):
        self.projects, self.deployments, self.logs = {}, {}, {}
        self._last = 0
        super().__init__(folder)
        self.team = self.add_project("shop")

    def add_project(self, name):
        with self.lock:
            key = f"prj_{uuid4().hex[:20]}"
            self.projects[key] = {"id": key, "name": name, "accountId": TEAM_ID}
            return key

    def deploy(
        self, commit, *, branch="main", state="READY", log=(), project=None, url=None, fork=False
    ):
        """As a push does. `main` is the production branch."""
        with self.lock:
            key, project = f"dpl_{uuid4().hex[:24]}", self.projects[project or self.team]
            self._last = max(self._last + 1, int(time.time() * 1000) + 1)
            self.deployments[key] = {
                "name": project["name"],
                "projectId": project["id"],
                "url": url or f"{project['name']}-{key[4:13]}-acme.vercel.app",
                "inspectorUrl": f"https://vercel.com/acme/{project['name']}/{key[4:]}",
                "target": "production" if branch == "main" and not fork else None,
                "meta": {
                    "githubCommitSha": commit,
                    "githubCommitRef": branch,
                    "githubRepoId": "1",
                    "githubCommitRepoId": "2" if fork else "1",
                },
                "createdAt": self._last,
            }
            self.end(key, "BUILDING")
            if state != "BUILDING":
                self.end(key, state, log=log)
            return key

    def end(self, key, state, *, log=()):
        with self.lock:
            deployment = self.deployments[key]
            deployment["readyState"], self.logs[key] = state, list(log)
            if state == "ERROR":
                deployment["errorMessage"] = 'Command "npm run build" exited with 1'
            about = {
                "team": {"id": TEAM_ID},
                "user": {"id": self.account_id},
                "deployment": {"id": key} | {n: deployment[n] for n in ("meta", "url", "name")},
                "links": {"deployment": deployment["inspectorUrl"]},
                "target": deployment["target"],
                "project": {"id": deployment["projectId"]},
            }
            sent = {"id": uuid4().hex, "type": EVENTS[state], "createdAt": self._last}
            self.emit(sent["type"], sent | {"region": None, "payload": about}, sent["id"])

    def url_of(self, key):
        return f"https://{self.deployments[key]['url']}"

    def signed(self, webhook):
        body = json.dumps(webhook.payload).encode()
        signature = hmac.new(self.credentials["webhook_secret"].encode(), body, hashlib.sha1)
        return {
            "Content-Type": "application/json",
            "x-vercel-signature": signature.hexdigest(),
        }, body

    def admit(self, call):
        if self.revoked or call.headers.get("authorization") != "Bearer vercel-token":
            raise error(403, "forbidden", "Not authorized", invalidToken=True)
        if self.limited_until > time.time():
            limit = {"remaining": 0, "reset": int(self.limited_until) + 1, "total": 500}
            raise error(429, "rate_limited", "The rate limit of 500 is exceeded", limit=limit)
        in_team = call.query.get("teamId") == TEAM_ID or call.query.get("slug") == "acme"
        if call.path != "/v2/user" and not in_team:
            raise error(403, "forbidden", "Not authorized")

    def is_second_page(self, call):
        return "until" in call.query or "from" in call.query

    @route("GET", "/v2/user")
    def _user(self, call):
        return {"user": {"id": self.account_id, "username": "rensei", "defaultTeamId": TEAM_ID}}

    @route("GET", "/v10/projects")
    def _projects(self, call):
        start = int(base64.b32decode(call.query.get("from", "")) or 0)
        end, rows = start + self._limit(call), list(self.projects.values())
        following = base64.b32encode(str(end).encode()).decode() if end < len(rows) else None
        page = rows[start:end]
        return {"projects": page, "pagination": {"count": len(page), "next": following}}

    @route("GET", "/v7/deployments")
    def _deployments(self, call):
        query = call.query
        if query["projectId"] not in self.projects:
            raise error(404, "not_found", "Project not found")
        rows = [
            {"uid": key, "created": each["createdAt"], **each}
            for key, each in reversed(self.deployments.items())
            if each["projectId"] == query["projectId"]
            and query.get("sha") in (None, each["meta"]["githubCommitSha"])
            and int(query.get("since", 0)) < each["createdAt"] < float(query.get("until", "inf"))
        ]
        page = rows[: self._limit(call)]
        following = page[-1]["createdAt"] if len(page) < len(rows) else None
        return {"deployments": page, "pagination": {"count": len(page), "next": following}}

    @route("GET", "/v13/deployments/([^/]+)")
    def _deployment(self, call, key):
        if key not in self.deployments:
            raise error(404, "not_found", f"Could not find the Deployment: {key}")
        return {"id": key, **self.deployments[key]}

    @route("GET", "/v3/deployments/([^/]+)/events")
    def _events(self, call, key):
        began = self._deployment(call, key)["createdAt"]
        events = [
            {"type": "stdout", "created": began + n, "deploymentId": key, "text": text}
            for n, text in enumerate(self.logs[key])
        ]
        if call.query.get("direction") == "backward":
            events.reverse()
        return events[: int(call.query.get("limit", 100))]

    def _limit(self, call):
        return min(int(call.query.get("limit", 20)), PAGE_SIZE)
