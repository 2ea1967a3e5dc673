"""Linear's API: OAuth, rate limits, and GraphQL as the published schema has it."""

import hmac
import json
import time
from urllib.parse import parse_qsl, urlencode
from uuid import UUID, uuid4

from tests.integrations.linear import graph
from tests.integrations.linear.graph import Failure
from tests.integrations.linear.workspace import Workspace, locked
from tests.integrations.standins import Refuse, Reply, route

SCOPES = ("read", "write", "app:assignable", "app:mentionable")
_DAY = 86_399
_REPLAY_GRACE = 1800
_POINTS_AN_HOUR = 2_000_000
_ACTIVITIES = {
    "thought": ({"body"}, "active"),
    "action": ({"action", "parameter"}, "active"),
    "elicitation": ({"body"}, "awaitingInput"),
    "response": ({"body"}, "complete"),
    "error": ({"body"}, "error"),
}
"""The fields that each type needs, and the status that it gives its session."""


def _refusal(status, failure):
    return Refuse(status, {"errors": [failure.formatted]})


class StandIn(Workspace):
    """`credential` is "installed" (an app with its tokens), "app" (with none) or "api_key"."""

    service = "linear"

    def __init__(self, folder, *, credential="installed", sessions=True, scopes=SCOPES):
        graph.schema()
        super().__init__(folder, app=credential != "api_key", sessions=sessions)
        self.scopes = scopes
        self.quota, self.quota_used, self.points_used = 5000, 0, 0
        self.hidden_teams = set()
        self.refreshes = 0
        self._codes, self._spent, self._tokens = {}, {}, {}
        self._client = {"client_id": "the-client", "client_secret": f"secret-{uuid4().hex}"}
        self._key = f"lin_api_{uuid4().hex}"
        self.credentials = {"webhook_secret": f"lin_wh_{uuid4().hex}"}
        self.credentials |= {"api_key": self._key} if credential == "api_key" else self._client
        if credential == "installed":
            granted = self._grant()
            self.credentials |= {name: granted[name] for name in ("access_token", "refresh_token")}

    def signed(self, webhook):
        body = json.dumps(webhook.payload | {"webhookTimestamp": int(time.time() * 1000)}).encode()
        secret = self.credentials["webhook_secret"].encode()
        headers = {
            "Content-Type": "application/json; charset=utf-8",
            "Linear-Delivery": webhook.id,
            "Linear-Event": webhook.event,
            "Linear-Signature": hmac.new(secret, body, "sha256").hexdigest(),
        }
        return headers, body

    def is_write(self, call):
        return call.path == "/graphql" and call.json["query"].lstrip().startswith("mutation")

    def is_second_page(self, call):
        variables = call.json["variables"] if call.path == "/graphql" else {}
        return any(name.endswith("After") for name in variables)

    @locked
    def said_on(self, issue):
        comments = [each for each in self.issues[issue]["comments"] if each.get("byApi")]
        activities = [each for session in self.sessions_on(issue) for each in session["activities"]]
        posts = [*comments, *(each for each in activities if each["type"] != "prompt")]
        posts.sort(key=lambda each: each["createdAt"])
        return [each.get("content", each)["body"] for each in posts]

    @locked
    def expire_token(self):
        self._tokens["access_token"] = None

    def admit(self, call):
        if call.path != "/graphql":
            return
        accepted = f"Bearer {self._tokens.get('access_token')}" if self.us["app"] else self._key
        if self.revoked or call.headers.get("authorization") != accepted:
            message = "Authentication required, not authenticated"
            raise _refusal(
                401, Failure(message, "", "authentication error", "AUTHENTICATION_ERROR")
            )
        if self.limited_until > time.time() or self.quota_used >= self.quota:
            raise _refusal(400, Failure("Rate limit exceeded", "", "ratelimited", "RATELIMITED"))
        self.quota_used += 1

    def finish(self, call, reply):
        is_limited, hour_on = self.limited_until > time.time(), time.time() + 3600
        left = 0 if is_limited else self.quota - self.quota_used
        budgets = {
            "Requests": (self.quota, left, self.limited_until if is_limited else hour_on),
            "Complexity": (_POINTS_AN_HOUR, _POINTS_AN_HOUR - self.points_used, hour_on),
        }
        for name, (limit, remaining, reset) in budgets.items():
            reply.headers[f"X-RateLimit-{name}-Limit"] = limit
            reply.headers[f"X-RateLimit-{name}-Remaining"] = remaining
            reply.headers[f"X-RateLimit-{name}-Reset"] = int(reset * 1000)
        return reply

    @route("GET", "/oauth/authorize")
    def authorize(self, call):
        """An admin of the workspace agrees."""
        asked = call.query
        needed = {"client_id": self._client["client_id"], "response_type": "code", "actor": "app"}
        assert needed.items() <= asked.items()
        self.scopes = asked["scope"].split(",")
        assert set(self.scopes) <= set(SCOPES)
        code = uuid4().hex
        self._codes[code] = asked["redirect_uri"]
        back = f"{asked['redirect_uri']}?{urlencode({'code': code, 'state': asked['state']})}"
        return Reply(None, 302, {"Location": back})

    @route("POST", "/oauth/token")
    def token(self, call):
        assert call.headers["content-type"] == "application/x-www-form-urlencoded"
        form = dict(parse_qsl(call.content.decode()))
        if not self._client.items() <= form.items():
            raise Refuse(400, {"error": "invalid_client", "error_description": "Invalid client"})
        match form:
            case {"grant_type": "authorization_code", "code": code, "redirect_uri": uri}:
                if self._codes.pop(code, None) == uri:
                    self.revoked = False
                    return self._grant()
            case {"grant_type": "refresh_token", "refresh_token": token} if not self.revoked:
                if token == self._tokens.get("refresh_token"):
                    self.refreshes += 1
                    self._spent = {token: time.time() + _REPLAY_GRACE}
                    return self._grant()
                if self._spent.get(token, 0) > time.time():
                    return self._tokens
        said = {"error": "invalid_grant", "error_description": "Token has been expired or revoked."}
        raise Refuse(400, said)

    def _grant(self):
        self._tokens = {
            "access_token": f"lin_oauth_{uuid4().hex}",
            "refresh_token": f"lin_refresh_{uuid4().hex}",
            "token_type": "Bearer",
            "expires_in": _DAY,
            "scope": " ".join(self.scopes),
        }
        return self._tokens

    @route("POST", "/graphql")
    def graphql(self, call):
        text = call.json["query"]
        if mistakes := graph.mistakes_in(text):
            self.violations += mistakes
            code = "GRAPHQL_VALIDATION_FAILED"
            raise _refusal(400, Failure(mistakes[0], "", "graphql error", code))
        if self.is_write(call) and "write" not in self.scopes:
            message = "Invalid scope: `write` required"
            raise _refusal(400, Failure(message, "", "forbidden", "FORBIDDEN"))
        self.points_used += graph.complexity(text)
        result = graph.execute(text, call.json["variables"], self._root())
        unexpected = (e for e in result.errors or () if not isinstance(e.original_error, Failure))
        self.violations += [str(error) for error in unexpected]
        return Reply(result.formatted, headers={"X-Complexity": graph.complexity(text)})

    def _root(self):
        teams = {key: each for key, each in self.teams.items() if key not in self.hidden_teams}
        issues = {key: each for key, each in self.issues.items() if each["team"]["id"] in teams}
        return {
            "viewer": self.us,
            "users": list(self.users.values()),
            "teams": list(teams.values()),
            "issues": list(issues.values()),
            "comments": [each for each in self.comments.values() if each["issue"]["id"] in issues],
            "agentActivities": list(self.activities.values()),
            "team": lambda **given: _find("Team", teams, given["id"]),
            "issue": lambda **given: _find("Issue", issues, given["id"]),
            "agentSession": lambda **given: _find("AgentSession", self.sessions, given["id"]),
            "issueUpdate": _mutation(self._update_issue),
            "issueCreate": _mutation(self._create_issue),
            "issueRelationCreate": _mutation(self._create_relation),
            "commentCreate": _mutation(self._create_comment),
            "agentActivityCreate": _mutation(self._create_activity),
            "agentSessionCreateOnIssue": _mutation(self._create_session),
            "agentSessionUpdate": _mutation(self._update_session),
        }

    def _update_issue(self, given):
        issue = _find("Issue", self.issues, given["id"])
        states = {each["id"]: each for each in issue["team"]["states"]}
        self.move(
            issue["id"], _find("WorkflowState", states, given["stateId"])["name"], by="rensei"
        )

    def _create_issue(self, given):
        parent = _find("Issue", self.issues, given["parentId"])
        _require_new("Issue", self.issues, given["id"])
        words = given["title"], given["description"]
        issue = self.file(*words, by="rensei", team=given["teamId"], id=given["id"])
        self.add_child(parent["id"], issue)

    def _create_relation(self, given):
        issue = _find("Issue", self.issues, given["relatedIssueId"])
        _require_new("IssueRelation", [it["id"] for it in issue["inverseRelations"]], given["id"])
        self.block(issue["id"], given["issueId"], kind=given["type"], id=given["id"])

    def _create_comment(self, given):
        issue = _find("Issue", self.issues, given["issueId"])
        _require_new("Comment", self.comments, given["id"])
        self._comment(issue, given["body"], self.us, id=given["id"], byApi=True)

    def _create_activity(self, given):
        session = _find("AgentSession", self.sessions, given["agentSessionId"])
        content = given["content"]
        needed, status = _ACTIVITIES[content["type"]]
        assert content.keys() - {"type", "result"} == needed, content
        assert all(isinstance(value, str) and value.strip() for value in content.values()), content
        _require_new("AgentActivity", self.activities, given["id"])
        self._add_activity(session, self.us, content, id=given["id"])
        session["status"] = status
        if status != "active":
            self._comment(session["issue"], content["body"], self.us, parent=session["comment"])

    def _create_session(self, given):
        if not self.us["supportsAgentSessions"]:
            raise Failure("agent sessions disabled")
        issue = _find("Issue", self.issues, given["issueId"])
        return {"agentSession": self._open_session(issue, None)}

    def _update_session(self, given):
        links = given["externalUrls"]
        assert len({each["url"] for each in links}) == len(links), links
        _find("AgentSession", self.sessions, given["id"])["externalLinks"] = links


def _mutation(change):
    def resolve(**arguments):
        return {"success": True, **(change(arguments.pop("input") | arguments) or {})}

    return resolve


def _find(kind, things, key):
    if key not in things:
        raise Failure(f"Entity not found: {kind}", f"Could not find referenced {kind}.")
    return things[key]


def _require_new(kind, things, key):
    assert UUID(key).version == 4, f"{key} is not a UUID v4"
    if key in things:
        detail = f"Entity {kind} with id {key} already exists."
        raise Failure(f"conflict on insert of {kind}", detail)
