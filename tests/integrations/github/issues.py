"""Issues, their timelines, and what people do to them."""

import time
from dataclasses import dataclass, field

from tests.integrations.github.server import REPO, Server, refuse, stamp
from tests.integrations.standins import Refuse, Reply, route

ISSUE = rf"{REPO}/issues/(\d+)"
_FIRST_ID = 7000
_PRIORITY_LABELS = {1: "P0", 2: "priority: high", 3: "Priority/Medium", 5: "low-priority"}
_EVENTS = {
    "labeled": "labeled-issue-event",
    "unlabeled": "unlabeled-issue-event",
    "assigned": "timeline-assigned-issue-event",
    "unassigned": "timeline-unassigned-issue-event",
    "commented": "timeline-comment-event",
}


@dataclass
class Issue:
    number: int
    title: str
    body: str
    author: str
    state: str = "open"
    labels: list = field(default_factory=list)
    assignees: list = field(default_factory=list)
    timeline: list = field(default_factory=list)
    blockers: list = field(default_factory=list)
    children: list = field(default_factory=list)
    created_at: float = field(default_factory=time.time)
    updated_at: float = field(default_factory=time.time)

    is_pull = False

    def events(self, kind):
        return [each for each in self.timeline if each["event"] == kind]


class Issues(Server):
    a_status = "status: in review"

    def __init__(self, folder, **options):
        self.issues = {}
        """By number, pull requests included."""
        super().__init__(folder, **options)

    def find(self, issue):
        return self.issues[int(str(issue).rpartition("#")[2])]

    def file(self, title, body="", *, by, labels=(), priority=None):
        with self.lock:
            issue = Issue(len(self.issues) + 1, title, body, by)
            self.issues[issue.number] = issue
            issue.labels = [*labels, *filter(None, [_PRIORITY_LABELS.get(priority)])]
            for name in issue.labels:
                self.record(issue, "labeled", by, label={"name": name})
            self._announce(issue, "opened", by)
            return f"{self.repository}#{issue.number}"

    def assign(self, issue, *, by, to=None):
        with self.lock:
            self.find(issue).assignees.append(to or self.login)
            self._change(issue, "assigned", by, assignee=self.user(to or self.login))

    def unassign(self, issue, *, by):
        with self.lock:
            self.find(issue).assignees.remove(self.login)
            self._change(issue, "unassigned", by, assignee=self.user(self.login))

    def label(self, issue, name, *, by):
        with self.lock:
            if name not in self.find(issue).labels:
                self.find(issue).labels.append(name)
                self._change(issue, "labeled", by, label={"name": name})

    def unlabel(self, issue, name, *, by):
        with self.lock:
            self.find(issue).labels.remove(name)
            self._change(issue, "unlabeled", by, label={"name": name})

    def comment(self, issue, text, *, by):
        with self.lock:
            found = self.find(issue)
            url = f"{self.api_url}{REPO}/issues/{found.number}"
            said = {"body": text, "user": self.user(by), "issue_url": url, "updated_at": stamp()}
            comment = self._comment(self.record(found, "commented", by, **said))
            shown = self.issue_json(found)
            self.announce("issue_comment", by, action="created", issue=shown, comment=comment)
            return comment

    def mention(self, issue, text, *, by):
        self.comment(issue, f"@{self.login.removesuffix('[bot]')} {text}", by=by)

    def close_issue(self, issue, *, by):
        with self.lock:
            self.find(issue).state = "closed"
            self._change(issue, "closed", by)

    def reopen_issue(self, issue, *, by):
        with self.lock:
            self.find(issue).state = "open"
            self._change(issue, "reopened", by)

    def delete_issue(self, issue):
        with self.lock:
            self._announce(self.find(issue), "deleted", "ada")
            self.find(issue).state = "deleted"

    def block(self, issue, blocker):
        with self.lock:
            blocked, blocking = self.find(issue), self.find(blocker)
            blocked.blockers.append(blocking)
            pair = {"blocked_issue": blocked, "blocking_issue": blocking}
            self._relate("issue_dependencies", "blocked_by_added", pair)

    def add_child(self, issue, child):
        with self.lock:
            parent, part = self.find(issue), self.find(child)
            parent.children.append(part)
            self._relate(
                "sub_issues", "sub_issue_added", {"parent_issue": parent, "sub_issue": part}
            )

    def is_open(self, issue):
        return self.find(issue).state == "open"

    def status_of(self, issue):
        ours = [
            it for it in self.find(issue).events("labeled") if it["actor"]["login"] == self.login
        ]
        names = [each["label"]["name"] for each in ours]
        return next((name for name in reversed(names) if name in self.find(issue).labels), None)

    def times_closed(self, issue):
        return len(self.find(issue).events("closed"))

    def said_on(self, issue):
        comments = self.find(issue).events("commented")
        return [each["body"] for each in comments if each["actor"]["login"] == self.login]

    def record(self, issue, kind, by, **details):
        usual = {"id": next(self.ids), "event": kind, "actor": self.user(by), "created_at": stamp()}
        event = self.make(_EVENTS.get(kind, "state-change-issue-event"), **usual, **details)
        issue.timeline.append(event)
        issue.updated_at = time.time()
        return event

    def _change(self, issue, action, by, **details):
        self.record(self.find(issue), action, by, **details)
        self._announce(self.find(issue), action, by, **details)

    def _announce(self, issue, action, by, **details):
        self.announce("issues", by, action=action, issue=self.issue_json(issue), **details)

    def _relate(self, event, action, pair):
        shown = {name: self.issue_json(issue) for name, issue in pair.items()}
        self.announce(event, "ada", action=action, **shown)

    def _comment(self, event):
        return {name: value for name, value in event.items() if name not in ("event", "actor")}

    def issue_json(self, issue):
        extras = {"pull_request": {}} if issue.is_pull else {}
        if not self.api_path:
            extras["sub_issues_summary"] = {"total": len(issue.children)}
            extras["issue_dependencies_summary"] = {"total_blocked_by": len(issue.blockers)}
        return self.make(
            "issue",
            id=_FIRST_ID + issue.number,
            number=issue.number,
            title=issue.title,
            body=issue.body or None,
            state="open" if issue.state == "open" else "closed",
            user=self.user(issue.author),
            labels=[{"name": name} for name in issue.labels],
            assignees=[self.user(login) for login in issue.assignees],
            comments=len(issue.events("commented")),
            repository_url=self.api_url + REPO,
            html_url=f"{self.url}/{self.repository}/issues/{issue.number}",
            created_at=stamp(issue.created_at),
            updated_at=stamp(issue.updated_at),
            **extras,
        )

    def existing(self, number):
        if int(number) not in self.issues:
            raise refuse(404, "Not Found")
        if self.find(number).state == "deleted":
            raise refuse(410, "This issue was deleted")
        return self.find(number)

    def ordered(self, call, issues):
        state = call.query.get("state", "open")
        states = {"open": ["open"], "closed": ["closed", "merged"]}
        wanted = states.get(state, ["open", "closed", "merged"])
        time_of = f"{call.query.get('sort', 'created')}_at"
        found = sorted(
            (it for it in issues if it.state in wanted), key=lambda it: vars(it)[time_of]
        )
        return found if call.query.get("direction") == "asc" else found[::-1]

    @route("GET", f"{REPO}/issues")
    def list_issues(self, call):
        found = self.ordered(call, self.issues.values())
        for name in filter(None, call.query.get("labels", "").lower().split(",")):
            found = [each for each in found if name in map(str.lower, each.labels)]
        if assignee := call.query.get("assignee"):
            if assignee.endswith("[bot]"):
                raise refuse(422, "Validation Failed")
            found = [each for each in found if assignee in each.assignees]
        return self.page(call, found, self.issue_json, most=50)

    @route("POST", f"{REPO}/issues")
    def create_issue(self, call):
        self.require_short(call.json["body"])
        issue = self.file(call.json["title"], call.json["body"], by=self.login)
        return Reply(self.issue_json(self.find(issue)), 201)

    @route("GET", ISSUE)
    def get_issue(self, call, number):
        return self.issue_json(self.existing(number))

    @route("PATCH", ISSUE)
    def update_issue(self, call, number):
        if call.json["state"] == "closed" and self.existing(number).state == "open":
            self.close_issue(number, by=self.login)
        return self.get_issue(call, number)

    @route("GET", f"{ISSUE}/timeline")
    def list_timeline(self, call, number):
        return self.page(call, self.existing(number).timeline)

    @route("GET", f"{ISSUE}/comments")
    def list_comments(self, call, number):
        return self.page(call, self.existing(number).events("commented"), self._comment)

    @route("GET", f"{REPO}/issues/comments")
    def list_all_comments(self, call):
        said = [each for issue in self.issues.values() for each in issue.events("commented")]
        recent = [each for each in said if each["updated_at"] >= call.query.get("since", "")]
        return self.page(call, sorted(recent, key=lambda each: each["id"]), self._comment)

    @route("POST", f"{ISSUE}/comments")
    def create_comment(self, call, number):
        self.require_short(call.json["body"])
        comment = self.comment(self.existing(number).number, call.json["body"], by=self.login)
        return Reply(comment, 201)

    def require_short(self, body):
        if len(body) > 65536:
            raise self.invalid("body is too long (maximum is 65536 characters)")

    def invalid(self, message):
        errors = [{"code": "custom", "message": message}]
        return Refuse(
            422, self.make("validation-error", message="Validation Failed", errors=errors)
        )

    @route("POST", f"{ISSUE}/labels")
    def add_labels(self, call, number):
        for name in call.json["labels"]:
            self.label(self.existing(number).number, name, by=self.login)
        return [self.make("label", name=name) for name in self.find(number).labels]

    @route("DELETE", f"{ISSUE}/labels/([^/]+)")
    def remove_label(self, call, number, name):
        if name not in self.existing(number).labels:
            raise refuse(404, "Label does not exist")
        self.unlabel(number, name, by=self.login)
        return [self.make("label", name=name) for name in self.find(number).labels]

    @route("GET", f"{ISSUE}/sub_issues")
    def list_children(self, call, number):
        return self._relatives(call, self.existing(number).children)

    @route("GET", f"{ISSUE}/dependencies/blocked_by")
    def list_blockers(self, call, number):
        return self._relatives(call, self.existing(number).blockers)

    @route("POST", f"{ISSUE}/sub_issues")
    def create_child(self, call, number):
        child = self._unrelated(call.json["sub_issue_id"], self.existing(number).children)
        self.add_child(number, child)
        return Reply(self.get_issue(call, number), 201)

    @route("POST", f"{ISSUE}/dependencies/blocked_by")
    def create_blocker(self, call, number):
        self.block(number, self._unrelated(call.json["issue_id"], self.existing(number).blockers))
        return Reply(self.get_issue(call, number), 201)

    def _unrelated(self, issue_id, relatives):
        issue = self.existing(issue_id - _FIRST_ID)
        if any(each is issue for each in relatives):
            raise self.invalid("Target issue has already been taken")
        return issue.number

    def _relatives(self, call, issues):
        return self.page(call, [it for it in issues if it.state != "deleted"], self.issue_json)
