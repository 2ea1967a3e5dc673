"""The stand-in's issues: what people do with them, and their API."""

import graphql

from apps.tickets.models import Priority
from tests.integrations.gitlab.records import Issue, now, stamp
from tests.integrations.gitlab.site import GUEST, PROJECT, Site, locked, refusal
from tests.integrations.standins import Refuse, Reply, route

ISSUE = rf"{PROJECT}/issues/(\d+)"
WORK_ITEMS = graphql.build_schema("""
    scalar WorkItemID
    enum WorkItemState { OPEN CLOSED }
    type PageInfo { hasNextPage: Boolean!, endCursor: String }
    type WorkItemConnection { nodes: [WorkItem], pageInfo: PageInfo! }
    interface WorkItemWidget { type: String }
    type WorkItemWidgetLabels implements WorkItemWidget { type: String }
    type WorkItemWidgetHierarchy implements WorkItemWidget {
        type: String
        children(first: Int, after: String): WorkItemConnection
    }
    type WorkItem {
        title: String!
        state: WorkItemState!
        reference(full: Boolean = false): String!
        widgets: [WorkItemWidget!]
    }
    type Query { workItem(id: WorkItemID!): WorkItem }
    input WorkItemWidgetHierarchyUpdateInput { parentId: WorkItemID }
    input WorkItemUpdateInput {
        id: WorkItemID!
        hierarchyWidget: WorkItemWidgetHierarchyUpdateInput
    }
    type WorkItemUpdatePayload { errors: [String!]! }
    type Mutation { workItemUpdate(input: WorkItemUpdateInput!): WorkItemUpdatePayload }
""")


class Issues(Site):
    a_status = "workflow::in review"

    def __init__(self, folder, **options):
        super().__init__(folder, **options)
        self.issues, self.filed = {}, 0

    def issue(self, issue_id):
        return self.issues[int(issue_id.rpartition("#")[2])]

    @locked
    def file(self, title, body="", *, by, labels=(), priority=None):
        self.filed += 1
        author = self.user(by)
        issue = Issue(id=next(self.ids), number=self.filed, title=title, body=body, author=author)
        self.issues[issue.number] = issue
        ranked = [] if priority in (None, Priority.NONE) else [Priority(priority).name.lower()]
        self.relabel(issue, author, add=[*labels, *(f"priority::{name}" for name in ranked)])
        self.announce_issue(issue, "open", author)
        return f"{self.team}#{issue.number}"

    @locked
    def assign(self, issue_id, *, by, to=None):
        """To us, or to exactly those named."""
        issue = self.issue(issue_id)
        before, issue.assignees = issue.assignees, [*map(self.user, to)] if to else [self.us]
        sides = {
            "assigned to": [user for user in issue.assignees if user not in before],
            "unassigned": [user for user in before if user not in issue.assignees],
        }
        if said := [f"{verb} {sentence(users)}" for verb, users in sides.items() if users]:
            self.record(issue, " and ".join(said), self.user(by))
            changes = {"assignees": {"previous": before, "current": issue.assignees}}
            self.announce_issue(issue, "update", self.user(by), changes)

    @locked
    def label(self, issue_id, name, *, by):
        self.update_labels(self.issue(issue_id), self.user(by), add=[name])

    @locked
    def unlabel(self, issue_id, name, *, by):
        self.update_labels(self.issue(issue_id), self.user(by), remove=[name])

    @locked
    def comment(self, issue_id, text, *, by, internal=False):
        self.write(self.issue(issue_id), text, self.user(by), internal=internal)

    def mention(self, issue_id, text, *, by):
        self.comment(issue_id, f"@{self.us['username']} {text}", by=by)

    @locked
    def edit(self, issue_id, body, *, by):
        issue = self.issue(issue_id)
        changes, issue.body = {"description": {"previous": issue.body, "current": body}}, body
        self.record(issue, "changed the description", self.user(by))
        self.announce_issue(issue, "update", self.user(by), changes)

    @locked
    def clone(self, issue_id, *, by):
        """Its history comes along, with new ids and the old names and times."""
        original = self.issue(issue_id)
        copy = self.file(original.title, original.body, by=by)
        issue = self.issue(copy)
        issue.labels = list(original.labels)
        issue.label_events = [each | {"id": next(self.ids)} for each in original.label_events]
        self.record(issue, f"cloned from #{original.number}", self.user(by))
        return copy

    @locked
    def close_issue(self, issue_id, *, by):
        self.shut(self.issue(issue_id), self.user(by))

    @locked
    def delete_issue(self, issue_id):
        del self.issues[self.issue(issue_id).number]

    @locked
    def block(self, issue_id, blocker_id):
        issue, blocker = self.issue(issue_id), self.issue(blocker_id)
        issue.blockers.append(blocker)
        self.record(issue, f"marked this issue as blocked by #{blocker.number}", issue.author)

    @locked
    def add_child(self, issue_id, child_id):
        issue, child = self.issue(issue_id), self.issue(child_id)
        issue.children.append(child)
        self.record(issue, f"added #{child.number} as child task", issue.author)

    def is_open(self, issue_id):
        return self.issue(issue_id).state == "open"

    def status_of(self, issue_id):
        labels = self.issue(issue_id).labels
        return next((name for name in labels if name.startswith("workflow::")), None)

    def times_closed(self, issue_id):
        return self.issue(issue_id).times_closed

    def said_on(self, issue_id):
        return self.said_by_us(self.issue(issue_id))

    def shut(self, issue, by):
        if issue.state == "open":
            issue.state, issue.ended_by = "closed", by
            issue.times_closed += 1
            self.announce_issue(issue, "close", by)

    def relabel(self, issue, by, *, add=(), remove=()):
        steps = [("add", name) for name in add if name not in issue.labels]
        steps += [("remove", name) for name in remove if name in issue.labels]
        for action, name in steps:
            (issue.labels.append if action == "add" else issue.labels.remove)(name)
            event = {"id": next(self.ids), "action": action, "label": {"name": name}, "user": by}
            issue.label_events.append(event | {"created_at": stamp(now())})
        return bool(steps)

    def update_labels(self, issue, by, **names):
        before = titled(issue.labels)
        if self.relabel(issue, by, **names):
            changes = {"labels": {"previous": before, "current": titled(issue.labels)}}
            self.announce_issue(issue, "update", by, changes)

    def announce_issue(self, issue, action, by, changes=None):
        issue.change()
        attributes = issue.json() | {"action": action}
        rest = {"labels": titled(issue.labels), "changes": changes or {}}
        assignees = {"assignees": issue.assignees} if issue.assignees else {}
        self.announce("issue", by, attributes, **rest, **assignees)

    def issue_json(self, issue):
        return issue.json() | {
            "assignees": issue.assignees,
            "references": {"short": f"#{issue.number}", "full": f"{self.team}#{issue.number}"},
            "web_url": f"{self.web_url}/-/issues/{issue.number}",
        }

    def visible(self):
        return [each for each in self.issues.values() if self.role > GUEST or not each.confidential]

    def found_issue(self, number):
        if (issue := self.issues.get(int(number))) not in self.visible():
            raise refusal(404, "404 Not found")
        return issue

    @route("GET", f"{PROJECT}/issues")
    def get_issues(self, call):
        filters = ["labels", "assignee_id", "author_id", "created_after"]
        found = self.listed(call, self.visible(), filters=filters)
        if author := call.query.get("author_id"):
            found = [issue for issue in found if issue.author["id"] == int(author)]
        wanted = set(names_in(call.query.get("labels", "")))
        found = [issue for issue in found if wanted <= set(issue.labels)]
        if assignee := call.query.get("assignee_id"):
            found = [i for i in found if int(assignee) in [user["id"] for user in i.assignees]]
        return self.page(call, [self.issue_json(issue) for issue in found], most=50)

    @route("POST", f"{PROJECT}/issues")
    def post_issue(self, call):
        asked = call.json
        assert asked["issue_type"] == "task", "Only a task can be an issue's child."
        assert "\n/" not in asked["description"], "That is a quick action."
        issue = self.file(asked["title"], asked["description"], by=self.us["username"])
        return Reply(self.issue_json(self.issue(issue)), 201)

    @route("POST", f"{ISSUE}/links")
    def post_link(self, call, number):
        issue, other = self.found_issue(number), self.found_issue(call.json["target_issue_iid"])
        assert (call.json["link_type"], call.json["target_project_id"]) == (
            "is_blocked_by",
            self.team,
        )
        if not self.is_paid:
            raise refusal(403, "Blocked issues not available for current license")
        if other in issue.blockers:
            raise refusal(409, "Issue(s) already assigned")
        self.block(number, str(other.number))
        return Reply({"link_type": "is_blocked_by"}, 201)

    @route("GET", ISSUE)
    def get_issue(self, call, number):
        return self.issue_json(self.found_issue(number))

    @route("PUT", ISSUE)
    def put_issue(self, call, number):
        issue, asked = self.found_issue(number), call.json
        if not asked.keys() & {"add_labels", "remove_labels", "state_event"}:
            raise Refuse(400, {"error": "at least one parameter must be provided"})
        add, remove = (names_in(asked.get(f"{verb}_labels", "")) for verb in ("add", "remove"))
        self.update_labels(issue, self.us, add=add, remove=remove)
        if asked.get("state_event") == "close":
            self.shut(issue, self.us)
        return self.issue_json(issue)

    @route("GET", f"{ISSUE}/notes")
    def get_issue_notes(self, call, number):
        return self.notes_page(call, self.found_issue(number))

    @route("POST", f"{ISSUE}/notes")
    def post_issue_note(self, call, number):
        return self.note_posted(call, self.found_issue(number))

    @route("GET", f"{ISSUE}/resource_label_events")
    def get_label_events(self, call, number):
        return self.page(call, self.found_issue(number).label_events)

    @route("GET", f"{ISSUE}/links")
    def get_links(self, call, number):
        """It has no pages. Without a licence, every link only relates."""
        issue, others = self.found_issue(number), self.visible()
        links = [(each, "is_blocked_by") for each in others if each in issue.blockers]
        links += [(each, "blocks") for each in others if issue in each.blockers]
        return [
            self.issue_json(other) | {"link_type": kind if self.is_paid else "relates_to"}
            for other, kind in links
        ]

    @route("POST", "/api/graphql")
    def post_graphql(self, call):
        by_id = {f"gid://gitlab/WorkItem/{issue.id}": issue for issue in self.visible()}
        root = {"workItem": lambda _, **given: self.work_item(by_id[given["id"]])}
        root["workItemUpdate"] = lambda _, **given: self.adopt(by_id, given["input"])
        query, variables = call.json["query"], call.json["variables"]
        result = graphql.graphql_sync(WORK_ITEMS, query, root, variable_values=variables)
        assert not result.errors, result.errors
        return result.formatted

    def adopt(self, by_id, given):
        parent, child = by_id[given["hierarchyWidget"]["parentId"]], by_id[given["id"]]
        if child not in parent.children:
            self.add_child(str(parent.number), str(child.number))
        return {"errors": []}

    def work_item(self, issue):
        def children(_, first, after=None):
            start = int(after or 0)
            end = start + min(first, 50)
            more = {"hasNextPage": end < len(issue.children), "endCursor": str(end)}
            return {"nodes": [*map(self.work_item, issue.children[start:end])], "pageInfo": more}

        return {
            "title": issue.title,
            "state": issue.state.upper(),
            "reference": lambda _, full: f"{self.team if full else ''}#{issue.number}",
            "widgets": [
                {"__typename": "WorkItemWidgetLabels"},
                {"__typename": "WorkItemWidgetHierarchy", "children": children},
            ],
        }


def names_in(listed):
    return [name.strip() for name in listed.split(",") if name.strip()]


def titled(labels):
    return [{"title": name} for name in labels]


def sentence(users):
    *first, last = (f"@{user['username']}" for user in users)
    return f"{', '.join(first)}{',' * (len(first) > 1)} and {last}" if first else last
