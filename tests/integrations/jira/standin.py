"""Jira Cloud's REST API, version 3."""

import base64
import hmac
import json
import math
import time

from tests.integrations.jira.query import BadQuery, Query
from tests.integrations.jira.schema import is_adf
from tests.integrations.jira.site import CATEGORIES, Site, status_json, without_properties
from tests.integrations.standins import Refuse, Reply, route

API = "(?:/ex/jira/[0-9a-f-]+)?/rest/api/3"
PAGE = 50
LOGIN_FAILED = {"X-Seraph-LoginReason": "AUTHENTICATED_FAILED"}
PERMISSIONS = {"BROWSE_PROJECTS", "ADD_COMMENTS", "TRANSITION_ISSUES", "USER_PICKER"}
RESOLUTIONS = [{"id": "10001", "name": "Won't Do"}, {"id": "10000", "name": "Done"}]
ISSUE_TYPES = [
    {"id": str(number), "name": name, "subtask": level < 0, "hierarchyLevel": level}
    for number, (name, level) in enumerate({"Epic": 1, "Bug": 0, "Task": 0, "Sub-task": -1}.items())
]
CATEGORY_NAMES = {"new": "To Do", "indeterminate": "In Progress", "done": "Done"}
SEARCHABLE = {
    "project": lambda work: [Site.team, "ENG"],
    "labels": lambda work: work.labels,
    "assignee": lambda work: [work.assignee],
    "parent": lambda work: [work.parent],
    "statusCategory": lambda work: [CATEGORY_NAMES[CATEGORIES[work.status]]],
    "updated": lambda work: [work.updated],
}


def refusal(status, *messages, **errors):
    return Refuse(status, {"errorMessages": messages, "errors": errors})


def page_of(call, values, under="values"):
    start = int(call.query.get("startAt", 0))
    size = min(int(call.query.get("maxResults", PAGE)), PAGE)
    page = {"startAt": start, "maxResults": size, "total": len(values)}
    page |= {"isLast": start + size >= len(values)} if under == "values" else {}
    return page | {under: values[start : start + size]}


class StandIn(Site):
    """With `scopes`, the token is a scoped one and the API is behind Atlassian's gateway."""

    service = "jira"
    credentials = {
        "email": "rensei@example.com",
        "token": "jira-test-token",
        "webhook_secret": "jira-test-secret",
    }

    def __init__(self, folder, *, scopes=None):
        super().__init__(folder)
        self.scopes = scopes
        self.api_path = "/ex/jira/11111111-2222-3333-4444-555555555555" if scopes else ""
        self.permissions = set(PERMISSIONS)
        self.sees_project = True
        """If not, the account has its permissions in some other project only."""
        self.workflow = {status: list(CATEGORIES) for status in CATEGORIES}
        self.asks_for_resolution = False

    def admit(self, call):
        if (wait := self.limited_until - time.time()) > 0:
            headers = {"Retry-After": math.ceil(wait), "RateLimit-Reason": "jira-burst-based"}
            raise Refuse(429, {"errorMessages": ["Rate limit exceeded."]}, headers)
        if self.scopes and not self._is_signed_in(call):
            raise Refuse(401, {"code": 401, "message": "Unauthorized"})
        if self.scopes and self._scope_for(call) not in self.scopes:
            raise Refuse(401, {"code": 401, "message": "Unauthorized; scope does not match"})

    def finish(self, call, reply):
        return reply if self._is_signed_in(call) else Reply(reply.body, reply.status, LOGIN_FAILED)

    def signed(self, webhook):
        body = json.dumps(webhook.payload).encode()
        signature = hmac.new(self.credentials["webhook_secret"].encode(), body, "sha256")
        return {
            "Content-Type": "application/json",
            "X-Hub-Signature": f"sha256={signature.hexdigest()}",
            "X-Atlassian-Webhook-Identifier": webhook.id,
        }, body

    def is_second_page(self, call):
        return call.path.endswith("/search/jql") and call.json.get("nextPageToken") == "after-50"

    def is_write(self, call):
        return call.method != "GET" and "/issue/" in call.path

    def _scope_for(self, call):
        if self.is_write(call):
            return "write:jira-work"
        about_people = "/user" in call.path or "/myself" in call.path
        return "read:jira-user" if about_people else "read:jira-work"

    def _is_signed_in(self, call):
        login = base64.b64encode("{email}:{token}".format(**self.credentials).encode()).decode()
        return not self.revoked and call.headers.get("authorization") == f"Basic {login}"

    def _may(self, call, permission):
        return self._is_signed_in(call) and permission in self.permissions

    def _visible(self, call):
        """A caller whose token fails is a visitor, who is refused nothing and sees nothing."""
        return self.issues if self.sees_project and self._may(call, "BROWSE_PROJECTS") else {}

    def _work(self, call, issue):
        if issue not in self._visible(call):
            raise refusal(404, "Issue does not exist or you do not have permission to see it.")
        return self.issues[issue]

    @route("GET", f"{API}/myself")
    def myself(self, call):
        if not self._is_signed_in(call):
            raise Refuse(401, b"Client must be authenticated to access this resource.")
        return self.user_json(self.account_id) | {"timeZone": "Pacific/Tongatapu"}

    @route("GET", f"{API}/serverInfo")
    def server_info(self, call):
        return {"baseUrl": self.url, "deploymentType": "Cloud"}

    @route("GET", f"{API}/mypermissions")
    def my_permissions(self, call):
        names = call.query.get("permissions", "").split(",")
        if not PERMISSIONS.issuperset(names):
            raise refusal(400, "The 'permissions' query parameter is missing or wrong.")
        if "projectId" in call.query and not self.sees_project:
            raise refusal(404, f"Could not find project with id {call.query['projectId']}")
        return {"permissions": {n: {"key": n, "havePermission": self._may(call, n)} for n in names}}

    @route("GET", f"{API}/project/search")
    def projects(self, call):
        return page_of(call, [self.project] if self._may(call, "BROWSE_PROJECTS") else [])

    @route("GET", rf"{API}/project/{Site.team}/statuses")
    def project_statuses(self, call):
        statuses = [status_json(name) for name in CATEGORIES]
        return [{"name": kind, "statuses": statuses} for kind in ("Task", "Bug")]

    @route("GET", f"{API}/user")
    def user(self, call):
        if call.query["accountId"] not in self.users:
            raise refusal(404, "Specified user does not exist or you do not have permission")
        return self.user_json(call.query["accountId"])

    @route("GET", f"{API}/user/search")
    def find_users(self, call):
        start = call.query["query"].lower()
        return [
            user
            for address, user in (self.users.values() if self._may(call, "USER_PICKER") else [])
            if address.startswith(start) or user["displayName"].lower().startswith(start)
        ]

    @route("POST", f"{API}/search/jql")
    def search(self, call):
        asked = call.json
        try:
            query = Query(asked["jql"], SEARCHABLE, {"currentUser": self.account_id})
        except BadQuery as error:
            raise refusal(400, f"Error in the JQL Query: {error}") from None
        found = filter(query.matches, self._visible(call).values())
        found = sorted(found, key=lambda work: getattr(work, query.order))
        start = int(asked.get("nextPageToken", "after-0").removeprefix("after-"))
        end = start + min(asked.get("maxResults", PAGE), PAGE)
        issues = [self.issue_json(work, asked.get("fields", [])) for work in found[start:end]]
        following = {"nextPageToken": f"after-{end}"} if end < len(found) else {}
        return {"issues": issues, "isLast": not following} | following

    @route("GET", rf"{API}/issue/(\w+)")
    def get_issue(self, call, issue):
        return self.issue_json(self._work(call, issue), call.query["fields"].split(","))

    @route("GET", rf"{API}/issue/createmeta/{Site.team}/issuetypes")
    def get_issue_types(self, call):
        return page_of(call, ISSUE_TYPES, under="issueTypes")

    @route("POST", f"{API}/issue")
    def create_issue(self, call):
        fields = call.json["fields"]
        parent = self._work(call, fields["parent"]["id"])
        [kind] = (each for each in ISSUE_TYPES if each["id"] == fields["issuetype"]["id"])
        assert (kind["hierarchyLevel"], fields["project"]) == (parent.level - 1, {"id": self.team})
        assert is_adf(fields["description"])
        issue = self.file(fields["summary"], fields["description"], by="rensei")
        self.add_child(parent.id, issue)
        return Reply({"id": issue, "key": self.issues[issue].key}, 201)

    @route("POST", f"{API}/issueLink")
    def create_link(self, call):
        blocker, issue = (call.json[end]["id"] for end in ("inwardIssue", "outwardIssue"))
        if ((kind := call.json["type"]["name"]), blocker, issue) not in self.links:
            self.block(issue, blocker, kind=kind)
        return Reply(b"", 201)

    @route("GET", rf"{API}/issue/(\w+)/changelog")
    def get_changelog(self, call, issue):
        return page_of(call, self._work(call, issue).changelog)

    @route("GET", rf"{API}/issue/(\w+)/comment")
    def get_comments(self, call, issue):
        comments = [without_properties(each) for each in self._work(call, issue).comments]
        return page_of(call, comments, under="comments")

    @route("POST", f"{API}/comment/list")
    def get_comments_by_id(self, call):
        everything = (each for work in self._visible(call).values() for each in work.comments)
        found = [each for each in everything if int(each["id"]) in call.json["ids"]]
        expanded = "properties" in call.query.get("expand", "")
        return {"isLast": True, "values": found if expanded else [*map(without_properties, found)]}

    @route("POST", rf"{API}/issue/(\w+)/comment")
    def post_comment(self, call, issue):
        work, body = self._work(call, issue), call.json["body"]
        if not self._may(call, "ADD_COMMENTS"):
            raise refusal(400, "Rensei, you do not have the permission to comment on this issue.")
        if not is_adf(body):
            self.violations.append(f"This is not ADF: {body}")
            raise refusal(400, "INVALID_INPUT")
        properties = call.json.get("properties", [])
        comment = self.add_comment(work.id, body, by="rensei", properties=properties)
        return Reply(without_properties(comment), 201)

    @route("GET", rf"{API}/issue/(\w+)/transitions")
    def get_transitions(self, call, issue):
        expanded = call.query.get("expand") == "transitions.fields"
        return {
            "transitions": [
                {"id": number, "name": f"Move {number}", "to": status_json(status)}
                | ({"fields": self._screen(status)} if expanded else {})
                for number, status in self._ways(call, self._work(call, issue)).items()
            ]
        }

    @route("POST", rf"{API}/issue/(\w+)/transitions")
    def do_transition(self, call, issue):
        work = self._work(call, issue)
        number, answers = call.json["transition"]["id"], call.json.get("fields", {})
        if not (status := self._ways(call, work).get(number)):
            raise refusal(400, f"Transition id '{number}' is not valid for this issue.")
        if answers.keys() != self._screen(status).keys():
            raise refusal(400, resolution="Resolution is required, or is not on the screen.")
        chosen = answers.get("resolution", {}).get("id")
        work.resolution = next((each["name"] for each in RESOLUTIONS if each["id"] == chosen), None)
        self.move(issue, status, by="rensei")
        return Reply(None, 204)

    def _ways(self, call, work):
        allowed = self.workflow[work.status] if self._may(call, "TRANSITION_ISSUES") else []
        return {str(11 + 10 * list(CATEGORIES).index(status)): status for status in allowed}

    def _screen(self, status):
        asks = self.asks_for_resolution and CATEGORIES[status] == "done"
        return {"resolution": {"required": True, "allowedValues": RESOLUTIONS}} if asks else {}
