"""A Linear workspace, and what people do in it."""

from datetime import UTC, datetime, timedelta
from functools import wraps
from uuid import uuid4

from apps.tickets.models import Priority
from tests.integrations.linear.graph import as_payload, field_of
from tests.integrations.standins import Hosted

_PRIORITIES = {Priority.URGENT: 1, Priority.HIGH: 2, Priority.MEDIUM: 3, Priority.LOW: 4}
_STATES = {
    "Backlog": "backlog",
    "Todo": "unstarted",
    "In Progress": "started",
    "In Review": "started",
    "Ready for QA": "started",
    "Done": "completed",
    "Canceled": "canceled",
    "Duplicate": "duplicate",
}
_UNUSED = {"prioritySortOrder": 0, "sortOrder": 0, "previousIdentifiers": [], "reactionData": {}}


def locked(method):
    @wraps(method)
    def holding(self, *args, **kwargs):
        with self.lock:
            return method(self, *args, **kwargs)

    return holding


class Workspace(Hosted):
    a_status = "Ready for QA"

    def __init__(self, folder, *, app, sessions):
        super().__init__(folder)
        self._clock = datetime.now(UTC)
        self.users, self.labels, self.issues = {}, {}, {}
        self.comments, self.sessions, self.activities = {}, {}, {}
        self.organization = self._new(name="Acme")
        self.hook_id = str(uuid4())
        self.us = self._user("rensei") | {"app": app, "supportsAgentSessions": app and sessions}
        self.users["rensei"] = self.us
        self.account_id = self.us["id"]
        self.teams = {}
        self.team = self.add_team("ENG", "Engineering")
        self.unlogged_for = timedelta(0)
        """Linear keeps no history of an issue's first three minutes. Tests cannot wait that out."""
        self.held_sessions = None
        """While it is a list, sessions wait in it: Linear opens each a moment after its cause."""

    def _now(self):
        now = datetime.now(UTC)
        now -= timedelta(microseconds=now.microsecond % 1000)
        self._clock = max(now, self._clock + timedelta(milliseconds=1))
        return self._clock

    def _new(self, **fields):
        now = self._now()
        return {"id": str(uuid4()), "createdAt": now, "updatedAt": now, **fields}

    def _user(self, handle):
        if handle not in self.users:
            self.users[handle] = self._new(
                name=handle.title(),
                displayName=handle,
                email=f"{handle}@acme.test",
                url=f"https://linear.app/acme/profiles/{handle}",
                organization=self.organization,
            )
        return self.users[handle]

    def _label(self, name):
        return self.labels.setdefault(name, self._new(name=name, color="#000000"))

    def _state(self, issue, name):
        return next(each for each in issue["team"]["states"] if each["name"] == name)

    @locked
    def add_team(self, key, name):
        states = [
            self._new(name=state, type=kind, position=position, color="#000000")
            for position, (state, kind) in enumerate(_STATES.items())
        ]
        team = self._new(key=key, name=name, states=states)
        self.teams[team["id"]] = team
        return team["id"]

    @locked
    def person(self, handle):
        return self._user(handle)["id"]

    def handle_of(self, handle):
        return handle

    @locked
    def file(self, title, body="", *, by, labels=(), priority=None, team=None, **given):
        team, number = self.teams[team or self.team], len(self.issues) + 1
        issue = self._new(
            title=title,
            description=body or None,
            number=number,
            identifier=f"{team['key']}-{number}",
            url=f"https://linear.app/acme/issue/{team['key']}-{number}",
            team=team,
            creator=self._user(by),
            priority=_PRIORITIES.get(priority, 0),
            priorityLabel=Priority(priority or Priority.NONE).label,
            labels=[self._label(name) for name in labels],
            **{name: [] for name in ("children", "inverseRelations", "history", "comments")},
            **_UNUSED,
            **given,
        )
        issue["state"] = self._state(issue, "Todo")
        self.issues[issue["id"]] = issue
        self._announce("Issue", "create", issue)
        if "@rensei" in body.partition("```")[0]:
            self._call_on_us(issue, self._user(by))
        return issue["id"]

    def _change(self, issue, by, logged, **fields):
        names = {"labels": "labelIds", "description": "description", "title": "title"}
        names = [names.get(name, f"{name}Id") for name in fields]
        before = {name: field_of(issue, name) for name in names}
        issue.update(fields, updatedAt=self._now())
        if issue["updatedAt"] - issue["createdAt"] >= self.unlogged_for:
            issue["history"].append(self._new(actor=by, **logged))
        self._announce("Issue", "update", issue, updatedFrom=before)

    @locked
    def assign(self, issue, *, by):
        """Choosing an app delegates the issue to it, and the chooser becomes its assignee."""
        issue, by = self.issues[issue], self._user(by)
        if not self.us["app"]:
            return self._change(issue, by, {"toAssignee": self.us}, assignee=self.us)
        logged = {"toDelegate": self.us, "toAssignee": by}
        self._change(issue, by, logged, delegate=self.us, assignee=by)
        return self._call_on_us(issue, by)

    @locked
    def unassign(self, issue, *, by):
        self._change(self.issues[issue], self._user(by), {}, delegate=None, assignee=None)

    @locked
    def label(self, issue, name, *, by):
        issue, label = self.issues[issue], self._label(name)
        labels = [*(each for each in issue["labels"] if each is not label), label]
        self._change(issue, self._user(by), {"addedLabels": [label]}, labels=labels)

    @locked
    def describe(self, issue, body, *, by):
        logged = {"updatedDescription": True}
        self._change(self.issues[issue], self._user(by), logged, description=body)

    @locked
    def comment(self, issue, text, *, by, parent=None):
        issue, parent = self.issues[issue], self.comments.get(parent)
        return self._comment(issue, text, self._user(by), parent=parent)["id"]

    def _comment(self, issue, body, user, **more):
        """It leaves the issue's `updatedAt` alone, since nothing promises that Linear moves it."""
        comment = self._new(issue=issue, body=body, user=user, reactionData={}, **more)
        issue["comments"].append(comment)
        self.comments[comment["id"]] = comment
        self._announce("Comment", "create", comment)
        return comment

    @locked
    def mention(self, issue, text, *, by, parent=None):
        comment = self.comments[self.comment(issue, f"@rensei {text}", by=by, parent=parent)]
        self._call_on_us(comment["issue"], comment["user"], comment)

    def _call_on_us(self, issue, by, comment=None):
        if self.held_sessions is not None:
            self.held_sessions.append((issue, by, comment))
        elif self.us["supportsAgentSessions"]:
            self._open_session(issue, by, comment)

    @locked
    def release_sessions(self):
        held, self.held_sessions = self.held_sessions, None
        for each in held:
            self._call_on_us(*each)

    def _open_session(self, issue, creator, comment=None):
        is_root = comment and not comment.get("parent")
        placeholder = "This thread is for an agent session with rensei."
        root = comment if is_root else self._comment(issue, placeholder, None)
        session = root["agentSession"] = self._new(
            issue=issue,
            comment=root,
            sourceComment=None if is_root else comment,
            creator=creator,
            appUser=self.us,
            organization=self.organization,
            status="pending",
            type="commentThread",
            activities=[],
            externalLinks=[],
        )
        self.sessions[session["id"]] = session
        self._announce_session("created", session)
        return session

    def _add_activity(self, session, user, content, **more):
        typed = {**content, "__typename": f"AgentActivity{content['type'].title()}Content"}
        activity = self._new(
            agentSession=session, user=user, content=typed, type=content["type"], **more
        )
        session["activities"].append(activity)
        self.activities[activity["id"]] = activity
        return activity

    @locked
    def sessions_on(self, issue):
        return [each for each in self.sessions.values() if each["issue"]["id"] == issue]

    @locked
    def reply(self, issue, text, *, by):
        """In the newest session. It is both a comment and a prompt."""
        session = self.sessions_on(issue)[-1]
        comment = self._comment(session["issue"], text, self._user(by), parent=session["comment"])
        self._prompt(session, text, by, sourceComment=comment)

    @locked
    def stop(self, issue, *, by):
        self._prompt(self.sessions_on(issue)[-1], "Stop", by, signal="stop")

    def _prompt(self, session, text, by, **more):
        content = {"type": "prompt", "body": text}
        activity = self._add_activity(session, self._user(by), content, **more)
        self._announce_session("prompted", session, agentActivity=activity | {"content": content})

    @locked
    def move(self, issue, status, *, by):
        issue = self.issues[issue]
        state = self._state(issue, status)
        self._change(issue, self._user(by), {"toState": state}, state=state)
        issue["closings"] = issue.get("closings", 0) + (not self.is_open(issue["id"]))

    def close_issue(self, issue, *, by):
        self.move(issue, "Done", by=by)

    @locked
    def delete_issue(self, issue):
        """It stays in the trash, where the API still finds it, until it is purged."""
        now = self._now()
        self.issues[issue].update(trashed=True, archivedAt=now, updatedAt=now)
        self._announce("Issue", "remove", self.issues[issue])

    @locked
    def block(self, issue, blocker, *, kind="blocks", **given):
        relation = self._new(type=kind, issue=self.issues[blocker], **given)
        self.issues[issue]["inverseRelations"].append(relation)
        self._change(self.issues[issue], None, {})

    @locked
    def add_child(self, issue, child):
        self.issues[issue]["children"].append(self.issues[child])
        self._change(self.issues[child], None, {}, parent=self.issues[issue])

    def is_open(self, issue):
        return self.issues[issue]["state"]["type"] not in ("completed", "canceled", "duplicate")

    def status_of(self, issue):
        return self.issues[issue]["state"]["name"]

    def times_closed(self, issue):
        return self.issues[issue].get("closings", 0)

    def _envelope(self, kind, action):
        sender = {"webhookId": self.hook_id, "webhookTimestamp": 0}
        return self._new(type=kind, action=action, organization=self.organization, **sender)

    def _announce(self, kind, action, thing, **more):
        data = as_payload(f"{kind}WebhookPayload", thing)
        event = self._envelope(kind, action) | {"data": data, **more}
        self.emit(kind, as_payload("EntityWebhookPayload", event), str(uuid4()))

    def _announce_session(self, action, session, **more):
        event = self._envelope("AgentSessionEvent", action) | more
        event |= {"agentSession": session, "appUser": self.us, "oauthClientId": "client"}
        payload = as_payload("AgentSessionEventWebhookPayload", event)
        self.emit("AgentSessionEvent", payload, str(uuid4()))
