"""A Jira site's state, and what people do there."""

import hashlib
import itertools
import time
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from functools import wraps

from apps.integrations.jira.to_adf import from_markdown
from apps.tickets.models import Priority
from tests.integrations.standins import Hosted

CATEGORIES = {
    "To Do": "new",
    "In Progress": "indeterminate",
    "Peer Check": "indeterminate",
    "Won't Do": "done",
    "Done": "done",
}
PRIORITIES = {
    Priority.URGENT: {"id": "1", "name": "Highest"},
    Priority.HIGH: {"id": "2", "name": "High"},
    Priority.MEDIUM: {"id": "3", "name": "Medium"},
    Priority.LOW: {"id": "4", "name": "Low"},
}
LINK_TYPES = {
    "Blocks": {"id": "10000", "name": "Blocks", "inward": "is blocked by", "outward": "blocks"},
    "Relates": {"id": "10003", "name": "Relates", "inward": "relates to", "outward": "relates to"},
}
ACCOUNTS_ZONE = timezone(timedelta(hours=13))


@dataclass
class Work:
    id: str
    key: str
    summary: str
    description: dict | None
    creator: str
    labels: list
    priority: dict | None
    created: int
    updated: int
    assignee: str | None = None
    status: str = "To Do"
    resolution: str | None = None
    level: int = 0
    parent: str | None = None
    components: tuple = ()
    changelog: list = field(default_factory=list)
    comments: list = field(default_factory=list)


def locked(method):
    @wraps(method)
    def holding_the_lock(self, *args, **options):
        with self.lock:
            return method(self, *args, **options)

    return holding_the_lock


def stamp(milliseconds):
    at = datetime.fromtimestamp(milliseconds // 1000, ACCOUNTS_ZONE)
    return f"{at:%Y-%m-%dT%H:%M:%S}.{milliseconds % 1000:03}{at:%z}"


def wiki(node):
    """The words of a document, as webhooks and the changelog have them."""
    if node is None:
        return None
    if node["type"] == "mention":
        return f"[~accountid:{node['attrs']['id']}]"
    links = [mark["attrs"]["href"] for mark in node.get("marks", []) if mark["type"] == "link"]
    between = "" if node["type"] in ("paragraph", "heading") else "\n"
    text = node.get("text") or between.join(map(wiki, node.get("content", [])))
    return f"[{text}|{links[0]}]" if links else text


def status_json(name):
    number = str(10000 + list(CATEGORIES).index(name))
    return {"id": number, "name": name, "statusCategory": {"key": CATEGORIES[name]}}


class Site(Hosted):
    team = "10000"
    a_status = "Peer Check"

    def __init__(self, folder):
        super().__init__(folder)
        self.project = {"id": self.team, "key": "ENG", "name": "Engineering"}
        self.issues, self.users, self.links = {}, {}, []
        self._numbers = itertools.count(10001)
        self._keys = itertools.count(1)
        self._time = 0
        self.account_id = self.person("rensei")

    def now(self):
        self._time = max(self._time + 1, int(time.time() * 1000))
        return self._time

    @locked
    def person(self, handle, *, name=None):
        account_id = hashlib.sha256(handle.encode()).hexdigest()[:24]
        user = {"accountId": account_id, "displayName": name or handle.title(), "active": True}
        self.users.setdefault(account_id, (self.handle_of(handle), user))
        return account_id

    def handle_of(self, handle):
        return f"{handle}@example.com"

    def user_json(self, account_id):
        """With no address, which a profile hides unless its owner says otherwise."""
        return self.users[account_id][1] if account_id else None

    def mentioning(self, text):
        us = {"type": "mention", "attrs": {"id": self.account_id, "text": "@Rensei"}}
        paragraph = {"type": "paragraph", "content": [us, {"type": "text", "text": f" {text}"}]}
        return {"type": "doc", "version": 1, "content": [paragraph]}

    @locked
    def file(self, title, body="", *, by, labels=(), priority=None, **others):
        description = from_markdown(body) if isinstance(body, str) and body else body or None
        now, key = self.now(), f"ENG-{next(self._keys)}"
        given = (description, self.person(by), list(labels), PRIORITIES.get(priority), now, now)
        work = Work(str(next(self._numbers)), key, title, *given, **others)
        self.issues[work.id] = work
        self._announce("jira:issue_created", work, user=self.user_json(work.creator))
        return work.id

    @locked
    def assign(self, issue, *, by, to="rensei"):
        work = self.issues[issue]
        before, work.assignee = work.assignee, self.person(to)
        self._change(work, by, "assignee", **{"from": before}, to=work.assignee, toString=to)

    @locked
    def label(self, issue, name, *, by, remove=False):
        work = self.issues[issue]
        before = " ".join(work.labels)
        work.labels = sorted(set(work.labels) - {name} if remove else {*work.labels, name})
        self._change(work, by, "labels", fromString=before, toString=" ".join(work.labels))

    @locked
    def describe(self, issue, document, *, by):
        work = self.issues[issue]
        before, work.description = wiki(work.description), document
        self._change(work, by, "description", fromString=before, toString=wiki(document))

    def comment(self, issue, text, *, by):
        return self.add_comment(issue, from_markdown(text), by=by)

    def mention(self, issue, text, *, by):
        return self.add_comment(issue, self.mentioning(text), by=by)

    @locked
    def add_comment(self, issue, body, *, by, properties=()):
        work, author = self.issues[issue], self.user_json(self.person(by))
        work.updated = self.now()
        comment = {"id": str(next(self._numbers)), "author": author, "updateAuthor": author}
        comment |= {"body": body, "created": stamp(work.updated), "updated": stamp(work.updated)}
        work.comments.append(comment | {"properties": list(properties)})
        self._announce("comment_created", work, comment=comment | {"body": wiki(body)})
        return work.comments[-1]

    @locked
    def rewrite(self, comment, text, *, by):
        comment |= {"body": from_markdown(text), "updateAuthor": self.user_json(self.person(by))}

    @locked
    def move(self, issue, status, *, by):
        work = self.issues[issue]
        before, work.status = work.status, status
        self._change(work, by, "status", fromString=before, toString=status)

    def close_issue(self, issue, *, by):
        self.move(issue, "Done", by=by)

    @locked
    def delete_issue(self, issue):
        self._announce("jira:issue_deleted", self.issues[issue])
        self.links = [link for link in self.links if issue not in link]
        del self.issues[issue]

    @locked
    def block(self, issue, blocker, *, kind="Blocks"):
        self.links.append((kind, blocker, issue))
        self.issues[issue].updated = self.issues[blocker].updated = self.now()
        link = {"sourceIssueId": int(blocker), "destinationIssueId": int(issue)}
        self._emit("issuelink_created", issueLink=link | {"issueLinkType": {"name": kind}})

    @locked
    def add_child(self, issue, child):
        """Of an epic it is a story, and of anything else a sub-task."""
        self.issues[child].parent = issue
        self.issues[child].level = self.issues[issue].level - 1

    def is_open(self, issue):
        return CATEGORIES[self.status_of(issue)] != "done"

    def status_of(self, issue):
        return self.issues[issue].status

    @locked
    def times_closed(self, issue):
        items = (item for history in self.issues[issue].changelog for item in history["items"])
        return sum(i["field"] == "status" and CATEGORIES[i["toString"]] == "done" for i in items)

    @locked
    def said_on(self, issue):
        return [wiki(each["body"]) for each in self.issues[issue].comments if each["properties"]]

    def issue_json(self, work, wanted=None):
        some = [without_properties(each) for each in work.comments[:20]]
        subtasks = [w for w in self.issues.values() if w.parent == work.id and w.level < 0]
        fields = {
            "summary": work.summary,
            "description": work.description,
            "status": status_json(work.status),
            "project": self.project,
            "issuetype": {"subtask": work.level < 0, "hierarchyLevel": work.level},
            "creator": self.user_json(work.creator),
            "assignee": self.user_json(work.assignee),
            "priority": work.priority,
            "labels": list(work.labels),
            "components": [{"id": "1", "name": name} for name in work.components],
            "created": stamp(work.created),
            "updated": stamp(work.updated),
            "subtasks": [self._brief(each.id) for each in subtasks],
            "issuelinks": list(self._links_of(work.id)),
            "comment": {"comments": some, "startAt": 0, "total": len(work.comments)},
        }
        chosen = {name: fields[name] for name in (fields if wanted is None else wanted)}
        return {"id": work.id, "key": work.key, "fields": chosen}

    def _brief(self, issue):
        work = self.issues[issue]
        fields = {"summary": work.summary, "status": status_json(work.status)}
        return {"id": work.id, "key": work.key, "fields": fields}

    def _links_of(self, issue):
        for kind, source, destination in self.links:
            if issue == destination:
                yield {"type": LINK_TYPES[kind], "inwardIssue": self._brief(source)}
            if issue == source:
                yield {"type": LINK_TYPES[kind], "outwardIssue": self._brief(destination)}

    def _change(self, work, by, name, **values):
        work.updated = self.now()
        item = dict.fromkeys(["from", "fromString", "to", "toString"]) | values
        item |= {"field": name, "fieldId": name, "fieldtype": "jira"}
        entry = {"id": str(next(self._numbers)), "items": [item]}
        author = self.user_json(self.person(by))
        work.changelog.append(entry | {"author": author, "created": stamp(work.updated)})
        self._announce("jira:issue_updated", work, user=author, changelog=entry)

    def _announce(self, event, work, **others):
        issue = self.issue_json(work)
        issue["fields"] |= {"description": wiki(work.description)}
        del issue["fields"]["comment"]
        self._emit(event, issue=issue, **others)

    def _emit(self, event, **payload):
        payload |= {"timestamp": self.now(), "webhookEvent": event}
        self.emit(event, payload, str(next(self._numbers)))


def without_properties(comment):
    return {name: value for name, value in comment.items() if name != "properties"}
