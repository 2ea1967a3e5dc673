"""Asana's REST API."""

import hmac
import json
import math
import secrets
import time
from datetime import datetime
from xml.etree import ElementTree

import httpx

from tests.integrations.asana.workspace import Workspace, compact
from tests.integrations.standins import Refuse, Reply, route

API = "/api/1.0"
PAGE = 50
COMMENT_TAGS = {
    "body",
    "strong",
    "em",
    "u",
    "s",
    "code",
    "ol",
    "ul",
    "li",
    "a",
    "blockquote",
    "pre",
}


def refusal(status, message, headers=None):
    return Refuse(status, {"errors": [{"message": message}]}, headers)


def shown(value, paths):
    """Only the fields that were asked for, and the id."""
    if isinstance(value, list):
        return [shown(each, paths) for each in value]
    if not isinstance(value, dict):
        return value
    asked = {"gid": []}
    for name, _, rest in (path.partition(".") for path in paths):
        asked.setdefault(name, []).extend([rest] if rest else [])
    return {name: shown(value[name], rest) for name, rest in asked.items() if name in value}


def data(call, value):
    return {"data": shown(value, call.query.get("opt_fields", "name,resource_type").split(","))}


def page_of(call, values):
    if not 1 <= int(call.query.get("limit", 0)) <= 100:
        raise refusal(400, "The result is too large. You should use pagination.")
    start = int(call.query.get("offset", "after-0").removeprefix("after-"))
    end = start + min(int(call.query["limit"]), PAGE)
    following = {"offset": f"after-{end}"} if end < len(values) else None
    return data(call, values[start:end]) | {"next_page": following}


def is_a_comment(markup):
    try:
        body = ElementTree.fromstring(markup)
    except ElementTree.ParseError:
        return False
    tags = list(body.iter())
    return body.tag == "body" and all(
        each.tag in COMMENT_TAGS and (each.tag == "a" or not each.attrib) for each in tags
    )


class StandIn(Workspace):
    service = "asana"
    api_path = API
    credentials = {"token": "asana-test-token", "webhook_secret": "asana-test-secret"}

    def __init__(self, folder):
        super().__init__(folder)
        self.secrets = {}
        """Of each project's webhook, once a handshake has settled it."""
        self.before_handshake = lambda target: None

    def admit(self, call):
        if (
            self.revoked
            or call.headers.get("authorization") != f"Bearer {self.credentials['token']}"
        ):
            raise refusal(401, "Not Authorized")
        if (wait := self.limited_until - time.time()) > 0:
            message = "You have made too many requests recently. Please, be chill."
            raise refusal(429, message, {"Retry-After": math.ceil(wait)})

    def signed(self, webhook):
        body = json.dumps(webhook.payload).encode()
        secret = self.secrets.get(webhook.event) or self.credentials["webhook_secret"]
        signature = hmac.new(secret.encode(), body, "sha256").hexdigest()
        return {"Content-Type": "application/json", "X-Hook-Signature": signature}, body

    def is_second_page(self, call):
        return call.path == f"{API}/tasks" and call.query.get("offset") == f"after-{PAGE}"

    def _get(self, kind, gid):
        if not gid.isdigit():
            raise refusal(400, f"{kind}: Not a Long: {gid}")
        if self.things.get(gid, {}).get("resource_type") != kind:
            raise refusal(404, f"{kind}: Unknown object: {gid}")
        if gid in self.private:
            raise refusal(403, f"You do not have access to this {kind}.")
        return self.things[gid]

    @route("GET", f"{API}/users/([^/]+)")
    def get_user(self, call, who):
        if "@" not in who:
            return data(call, self._get("user", self.account_id if who == "me" else who))
        if not (found := self.all("user", email=who)):
            raise refusal(404, f"user: Unknown object: {who}")
        return data(call, found[0])

    @route("GET", f"{API}/(project|task)s/([^/]+)")
    def get_one(self, call, kind, gid):
        return data(call, self._get(kind, gid))

    @route("GET", f"{API}/workspaces/([^/]+)/projects")
    def get_projects(self, call, gid):
        return page_of(call, self.all("project", workspace=self._get("workspace", gid)))

    @route("GET", f"{API}/projects/([^/]+)/sections")
    def get_sections(self, call, gid):
        return page_of(call, self.all("section", project=self._get("project", gid)))

    @route("GET", f"{API}/tasks")
    def get_tasks(self, call):
        query, tasks = call.query, self.all("task")
        if query.keys() & {"project", "assignee", "workspace"} == {"project"}:
            project = self._get("project", query["project"])
            tasks = [t for t in tasks if any(m["project"] is project for m in t["memberships"])]
        elif query.get("assignee") == "me" and query.get("workspace") == self.workspace["gid"]:
            tasks = [task for task in tasks if task["assignee"] is self.things[self.account_id]]
        else:
            raise refusal(400, "Must specify exactly one of project, tag, or assignee + workspace")
        if query.get("completed_since") == "now":
            tasks = [task for task in tasks if not task["completed"]]
        if "modified_since" in query:
            since = datetime.fromisoformat(query["modified_since"])
            tasks = [t for t in tasks if datetime.fromisoformat(t["modified_at"]) >= since]
        return page_of(call, tasks)

    @route("PUT", f"{API}/tasks/([^/]+)")
    def update_task(self, call, gid):
        task = self._get("task", gid)
        assert call.json == {"data": {"completed": True}}
        self.close_issue(gid, by="rensei")
        return data(call, task)

    @route("GET", f"{API}/tasks/([^/]+)/dependencies")
    def get_dependencies(self, call, gid):
        blockers = self._get("task", gid)["dependencies"]
        return page_of(call, [each for each in blockers if each["gid"] in self.things])

    @route("GET", f"{API}/tasks/([^/]+)/subtasks")
    def get_subtasks(self, call, gid):
        parent = self._get("task", gid)
        return page_of(call, [task for task in self.all("task") if task["parent"] is parent])

    @route("POST", f"{API}/tasks/([^/]+)/subtasks")
    def create_subtask(self, call, gid):
        parent, given = self._get("task", gid), call.json["data"]
        assert is_a_comment(given["html_notes"])
        task = self.file(given["name"], given["html_notes"], by="rensei", parent=parent["gid"])
        return Reply(data(call, self.things[task]), 201)

    @route("POST", f"{API}/tasks/([^/]+)/addDependencies")
    def add_dependencies(self, call, gid):
        known = [each["gid"] for each in self._get("task", gid)["dependencies"]]
        for blocker in set(call.json["data"]["dependencies"]) - set(known):
            self.block(gid, blocker)
        return {"data": {}}

    @route("GET", f"{API}/tasks/([^/]+)/stories")
    def get_stories(self, call, gid):
        return page_of(call, self.all("story", target=self._get("task", gid)["gid"]))

    @route("POST", f"{API}/tasks/([^/]+)/stories")
    def create_story(self, call, gid):
        task, markup = self._get("task", gid), call.json["data"]["html_text"]
        if not is_a_comment(markup):
            self.violations.append(f"This is not rich text: {markup}")
            raise refusal(400, "XML is invalid")
        story = self.tell(task["gid"], "comment_added", by="rensei", html_text=markup, source="api")
        return Reply(data(call, story), 201)

    @route("POST", f"{API}/sections/([^/]+)/addTask")
    def add_task(self, call, gid):
        section, task = self._get("section", gid), self._get("task", call.json["data"]["task"])
        others = [each for each in task["memberships"] if each["project"] is not section["project"]]
        task["memberships"] = [{"project": section["project"], "section": section}, *others]
        self.tell(task["gid"], "section_changed", by="rensei")
        return {"data": {}}

    @route("GET", f"{API}/webhooks")
    def get_webhooks(self, call):
        self._get("workspace", call.query.get("workspace", ""))
        project = self._get("project", call.query["resource"])
        return page_of(call, self.all("webhook", resource=compact(project)))

    @route("DELETE", f"{API}/webhooks/([^/]+)")
    def delete_webhook(self, call, gid):
        del self.things[self._get("webhook", gid)["gid"]]
        return {"data": {}}

    @route("POST", f"{API}/webhooks")
    def create_webhook(self, call):
        project = self._get("project", call.json["data"]["resource"])
        wanted = {"resource": compact(project), "target": call.json["data"]["target"]}
        if self.all("webhook", **wanted):
            raise refusal(403, "Duplicated webhook: it has the same resource and target.")
        secret = self.secrets[project["gid"]] = self._shake_hands(wanted["target"])
        self.emit(project["gid"], {"events": []}, self.now())  # Missed, in a test that only polls.
        self.hook_url = wanted["target"]
        return Reply(data(call, self.make("webhook", **wanted)) | {"X-Hook-Secret": secret}, 201)

    def _shake_hands(self, target):
        self.before_handshake(target)
        secret = secrets.token_hex(32)
        try:
            with httpx.Client(trust_env=False, verify=False, timeout=25) as client:
                reply = client.post(target, headers={"X-Hook-Secret": secret})
        except httpx.HTTPError:
            raise refusal(400, "We could not reach the target.") from None
        if reply.status_code not in (200, 204) or reply.headers.get("X-Hook-Secret") != secret:
            raise refusal(400, "The remote server did not respond with the handshake secret.")
        return secret
