"""An Asana workspace's state, and what people do there."""

import itertools
import re
from datetime import UTC, datetime, timedelta
from html import escape

from markdown_it import MarkdownIt

from apps.tickets.models import Priority
from tests.integrations.standins import Hosted

SECTIONS = ("To do", "In progress", "Peer check", "Done")


def rich(markdown):
    """As it is when a person has typed it into Asana's editor."""
    html = MarkdownIt("commonmark", {"html": False}).render(markdown)
    text = re.sub("</?p>", "", html.replace("</p>\n<p>", "\n\n")).strip()
    return f"<body>{text}</body>"


def compact(thing):
    """As an event has it."""
    keys = ("gid", "resource_type", "resource_subtype")
    return thing and {key: thing[key] for key in keys if key in thing}


class Workspace(Hosted):
    """Everything is a dictionary that refers to others, as the API's own objects do."""

    a_status = "Peer check"

    def __init__(self, folder):
        super().__init__(folder)
        self.things, self.private = {}, set()
        self._numbers = itertools.count(1200000000000001)
        self._time = datetime.now(UTC)
        self.workspace = self.make("workspace", name="Acme")
        self.account_id = self.person("rensei")
        self.team = self.add_project("Engineering")

    def now(self):
        self._time = max(self._time + timedelta(milliseconds=1), datetime.now(UTC))
        return self._time.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def make(self, kind, **fields):
        with self.lock:
            gid = str(next(self._numbers))
            self.things[gid] = {"gid": gid, "resource_type": kind, **fields}
            return self.things[gid]

    def all(self, kind, **fields):
        with self.lock:
            wanted = {"resource_type": kind, **fields}.items()
            return [each for each in self.things.values() if all(each[k] == v for k, v in wanted)]

    def add_project(self, name):
        project = self.make("project", name=name, archived=False, workspace=self.workspace)
        for section in SECTIONS:
            self.make("section", name=section, project=project)
        return project["gid"]

    def user(self, handle):
        with self.lock:
            email = self.handle_of(handle)
            fields = {"name": handle.title(), "email": email, "workspaces": [self.workspace]}
            return (self.all("user", email=email) or [self.make("user", **fields)])[0]

    def person(self, handle):
        return self.user(handle)["gid"]

    def handle_of(self, handle):
        return f"{handle}@example.com"

    def mentioning(self, text):
        link = f'href="https://app.asana.com/0/profile/1" data-asana-gid="{self.account_id}"'
        return f'<body><a {link} data-asana-type="user">@Rensei</a> {escape(text)}</body>'

    def file(self, title, body="", *, by, labels=(), priority=None, project=None, parent=None):
        with self.lock:
            home = self.things[parent or project or self.team]
            sections = [] if parent else self.all("section", project=home)[:1]
            level = priority and {"gid": "2", "name": Priority(priority).label}
            task = self.make(
                "task",
                resource_subtype="default_task",
                name=title,
                html_notes=body if body.startswith("<body>") else rich(body),
                completed=False,
                created_at=self.now(),
                modified_at=self.now(),
                created_by=compact(self.user(by)),
                assignee=None,
                parent=home if parent else None,
                followers=[self.user(by)],
                tags=[],
                dependencies=[],
                num_subtasks=0,
                memberships=[{"project": home, "section": section} for section in sections],
                custom_fields=[
                    {"gid": "3", "name": "Effort", "enum_value": {"gid": "4", "name": "Low"}},
                    {"gid": "5", "name": "Estimate"},
                    {"gid": "1", "name": "Priority", "enum_value": level},
                ],
            )
            task["permalink_url"] = f"https://app.asana.com/0/0/{task['gid']}"
            if parent:
                home["num_subtasks"] += 1
            self._announce(task, self._event(by, "added", task, parent=home))
            for label in labels:
                self.label(task["gid"], label, by=by)
            return task["gid"]

    def assign(self, issue, *, by, to="rensei"):
        with self.lock:
            user = self.things[issue]["assignee"] = self.user(to)
            change = {"field": "assignee", "action": "changed", "new_value": compact(user)}
            return self.tell(issue, "assigned", by=by, change=change, assignee=user)

    def label(self, issue, name, *, by):
        with self.lock:
            tag = (self.all("tag", name=name) or [self.make("tag", name=name)])[0]
            self.things[issue]["tags"].append(tag)
            return self.tell(issue, "added_to_tag", by=by, tag=tag)

    def describe(self, issue, notes, *, by):
        with self.lock:
            self.things[issue]["html_notes"] = notes
            self.tell(issue, "notes_changed", by=by, change={"field": "notes", "action": "changed"})

    def comment(self, issue, text, *, by):
        return self.tell(issue, "comment_added", by=by, html_text=rich(text))

    def mention(self, issue, text, *, by):
        with self.lock:
            self.things[issue]["followers"].append(self.user("rensei"))
            return self.tell(issue, "comment_added", by=by, html_text=self.mentioning(text))

    def close_issue(self, issue, *, by):
        with self.lock:
            self.things[issue]["completed"] = True
            change = {"field": "completed", "action": "changed"}
            self.tell(issue, "marked_complete", by=by, change=change)

    def delete_issue(self, issue):
        with self.lock:
            task = self.things.pop(issue)
            self._announce(task, self._event(None, "deleted", task))

    def block(self, issue, blocker):
        with self.lock:
            self.things[issue]["dependencies"].append(self.things[blocker])
            self.tell(issue, "dependency_added", by="ada")

    def add_child(self, issue, child):
        with self.lock:
            self.things[child]["parent"] = self.things[issue]
            self.things[issue]["num_subtasks"] += 1

    def tell(self, issue, subtype, *, by, change=None, **fields):
        """Add a story. It modifies its own task, and neither a parent nor a dependant."""
        with self.lock:
            task = self.things[issue]
            task["modified_at"] = self.now()
            fields = {"html_text": "<body>did something</body>", "source": "web"} | fields
            fields |= {"created_at": self.now(), "created_by": by and self.user(by)}
            story = self.make("story", resource_subtype=subtype, target=issue, **fields)
            changed = [self._event(by, "changed", task) | {"change": change}] if change else []
            self._announce(task, *changed, self._event(by, "added", story, parent=task))
            return story

    def is_open(self, issue):
        return not self.things[issue]["completed"]

    def status_of(self, issue):
        return self.things[issue]["memberships"][0]["section"]["name"]

    def times_closed(self, issue):
        return len(self.all("story", target=issue, resource_subtype="marked_complete"))

    def said_on(self, issue):
        return [each["html_text"] for each in self.all("story", target=issue, source="api")]

    def _event(self, by, action, resource, parent=None):
        return {
            "user": by and compact(self.user(by)),
            "created_at": self.now(),
            "action": action,
            "resource": compact(resource),
            "parent": compact(parent),
        }

    def _announce(self, task, *events):
        """Events rise from a subtask to its project. A webhook's event is that project's id."""
        while not task["memberships"] and task["parent"]:
            task = task["parent"]
        for membership in task["memberships"]:
            self.emit(membership["project"]["gid"], {"events": list(events)}, self.now())
