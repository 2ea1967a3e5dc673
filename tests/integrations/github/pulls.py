"""Pull requests, their reviews, and pushes."""

import time
from dataclasses import dataclass, field

from tests.integrations.github.branches import Branches
from tests.integrations.github.issues import Issue
from tests.integrations.github.server import REPO, refuse, stamp
from tests.integrations.standins import Reply, route

PULL = rf"{REPO}/pulls/(\d+)"


@dataclass
class Pull(Issue):
    branch: str = ""
    base: str = ""
    head: str = ""
    merge_sha: str = None
    merged_by: str = None
    reviews: list = field(default_factory=list)
    notes: list = field(default_factory=list)
    stack: dict = None
    is_queued: bool = False
    removals: list = field(default_factory=list)

    is_pull = True

    @property
    def verdicts(self):
        given = (each for each in self.reviews if each["state"] not in ("COMMENTED", "PENDING"))
        return {each["user"]["login"]: each["state"] for each in given}


class Pulls(Branches):
    def __init__(self, folder, **options):
        self.teams = {}
        """The members of each, such as `acme/owners`."""
        self.readers = set()
        """People without write access, whose approval counts for nothing."""
        super().__init__(folder, **options)

    @property
    def pulls(self):
        return [each for each in list(self.issues.values()) if each.is_pull]

    def push(self, branch, files, *, by):
        with self.lock:
            commit = self.repo.push_to(branch, files)
            self._follow_pushes(by)
            return commit

    @route("GET", r"(/acme/app\.git/.+)")
    @route("POST", r"(/acme/app\.git/.+)")
    def git(self, call, path):
        reply = self.serve_git(call, path=path, accepts=lambda _, token: self.accepts(token))
        if path.endswith("/git-receive-pack"):
            self._follow_pushes(self.login)
        return reply

    def _tips(self):
        listed = self.repo.git("for-each-ref", "--format=%(refname:strip=2) %(objectname)")
        return dict(line.split() for line in listed.splitlines())

    def _follow_pushes(self, by):
        tips = self._tips()
        for pull in self.pulls:
            if pull.state != "open" or tips.get(pull.branch, pull.head) == pull.head:
                continue
            if pull.is_queued:
                self.leave_queue(pull, "manual", by)
            pull.head = tips[pull.branch]
            committed = self.make("timeline-committed-event", event="committed", sha=pull.head)
            pull.timeline.append(committed)
            for review in pull.reviews:
                if self.rules.dismisses_stale and review["state"] == "APPROVED":
                    review["state"] = "DISMISSED"
            self.announce_pull(pull, "synchronize", by)

    def leave_queue(self, pull, reason, by, *, group=None):
        pull.is_queued = False
        pull.removals.append({"reason": reason, "beforeCommit": group and {"oid": group}})
        self.record(pull, "removed_from_merge_queue", by)
        self.announce_pull(pull, "dequeued", by)

    def review(self, number, state, text="", *, by, on=None, reply_to=None):
        with self.lock:
            pull, user = self.find(number), self.user(by)
            given = {"id": next(self.ids), "user": user, "commit_id": pull.head}
            review = self.make("pull-request-review", state=state, body=text, **given)
            pull.reviews.append(review)
            if on:
                path, line, said = on
                note = given | {"id": next(self.ids), "pull_request_review_id": review["id"]}
                note |= {"path": path, "line": line, "original_line": line, "body": said}
                note |= {"in_reply_to_id": reply_to} if reply_to else {}
                pull.notes.append(self.make("pull-request-review-comment", **note))
            self.announce_pull(pull, "submitted", by, "pull_request_review", review=dict(review))

    def approve(self, number, *, by):
        self.review(number, "APPROVED", by=by)

    def request_changes(self, number, text, *, on=None, by):
        self.review(number, "CHANGES_REQUESTED", text, on=on, by=by)

    def withdraw_approval(self, number, *, by):
        with self.lock:
            pull = self.find(number)
            review = [each for each in pull.reviews if each["user"]["login"] == by][-1]
            review["state"] = "DISMISSED"
            self.announce_pull(pull, "dismissed", by, "pull_request_review", review=dict(review))

    def close_pull(self, number, *, by):
        self._set_state(number, "closed", "closed", by)

    def reopen_pull(self, number, *, by):
        self._set_state(number, "open", "reopened", by)

    def _set_state(self, number, state, action, by):
        with self.lock:
            pull = self.find(number)
            if pull.is_queued:
                self.leave_queue(pull, "manual", by)
            pull.state = state
            self.record(pull, action, by)
            self.announce_pull(pull, action, by)

    def said_on_pull(self, number):
        return self.said_on(number)

    def announce_pull(self, pull, action, by, event="pull_request", **details):
        pull.updated_at = time.time()
        self.announce(event, by, action=action, pull_request=self.pull_json(pull), **details)

    def _owners(self):
        owner = self.rules.code_owner
        return set(self.teams.get(owner, [owner])) if owner else set()

    def review_decision(self, pull):
        if not (self.rules.approvals or self.rules.code_owner):
            return None
        verdicts = {who: said for who, said in pull.verdicts.items() if who not in self.readers}
        if "CHANGES_REQUESTED" in verdicts.values():
            return "CHANGES_REQUESTED"
        approvers = {who for who, said in verdicts.items() if said == "APPROVED"}
        owner_agrees = not self.rules.code_owner or approvers & self._owners()
        is_met = owner_agrees and len(approvers) >= self.rules.approvals
        return "APPROVED" if is_met else "REVIEW_REQUIRED"

    def broken_rule(self, pull):
        if pull.base != self.repo.branch:
            return None
        if self.review_decision(pull) not in (None, "APPROVED"):
            return "An approving review is required by reviewers with write access."
        if unpassed := self.unpassed_checks(pull.head):
            return f'Required status check "{unpassed[0]}" is expected.'
        return "Commits must have verified signatures." if self.rules.signed else None

    def _requests(self, pull):
        """A code owner is asked, until they review."""
        owner = self.rules.code_owner
        if not owner or self._owners() & {each["user"]["login"] for each in pull.reviews}:
            return {"requested_reviewers": [], "requested_teams": []}
        if "/" in owner:
            return {"requested_teams": [self.make("team-simple", slug=owner.partition("/")[2])]}
        return {"requested_reviewers": [self.user(owner)]}

    def _listed_json(self, pull):
        return self.make("pull-request-simple", **self._basics(pull))

    def _basics(self, pull):
        return {
            "number": pull.number,
            "node_id": f"PR_{pull.number}",
            "html_url": f"{self.url}/{self.repository}/pull/{pull.number}",
            "title": pull.title,
            "body": pull.body or None,
            "state": "open" if pull.state == "open" else "closed",
            "user": self.user(pull.author),
            "head": {"ref": pull.branch, "sha": pull.head},
            "base": {"ref": pull.base},
            "created_at": stamp(pull.created_at),
            "updated_at": stamp(pull.updated_at),
            "merge_commit_sha": pull.merge_sha or "7e57" * 10,
        }

    def pull_json(self, pull):
        return self.make(
            "pull-request",
            merged=pull.state == "merged",
            merged_by=pull.merged_by and self.user(pull.merged_by),
            mergeable_state="blocked" if self.broken_rule(pull) else "clean",
            review_comments=len(pull.notes),
            **self._basics(pull),
            **self._requests(pull),
            **({"stack": pull.stack} if pull.stack else {}),
        )

    def existing_pull(self, number):
        if not self.existing(number).is_pull:
            raise refuse(404, "Not Found")
        return self.find(number)

    @route("GET", f"{REPO}/pulls")
    def list_pulls(self, call):
        if call.query.get("sort", "created") != "created":
            call.query.setdefault("direction", "asc")
        found = self.ordered(call, self.pulls)
        if ":" in (head := call.query.get("head", "")):  # Without an owner, GitHub ignores it.
            found = [each for each in found if f"acme:{each.branch}" == head]
        return self.page(call, found, self._listed_json)

    @route("POST", f"{REPO}/pulls")
    def create_pull(self, call):
        asked, tips = call.json, self._tips()
        branch, base = asked["head"], asked["base"]
        self.require_short(asked.get("body", ""))
        if any(each.branch == branch and each.state == "open" for each in self.pulls):
            raise self.invalid(f"A pull request already exists for acme:{branch}.")
        if branch not in tips or not self.repo.git("rev-list", "-1", f"{base}..{branch}"):
            raise self.invalid(f"No commits between {base} and {branch}")
        pull = Pull(len(self.issues) + 1, asked["title"], asked.get("body", ""), self.login)
        pull.branch, pull.base, pull.head = branch, base, tips[branch]
        self.issues[pull.number] = pull
        self.announce_pull(pull, "opened", self.login)
        return Reply(self.pull_json(pull), 201)

    @route("GET", PULL)
    def get_pull(self, call, number):
        return self.pull_json(self.existing_pull(number))

    @route("PATCH", PULL)
    def update_pull(self, call, number):
        pull = self.existing_pull(number)
        self.require_short(call.json.get("body", ""))
        pull.title, pull.body = call.json.get("title", pull.title), call.json.get("body", pull.body)
        self.announce_pull(pull, "edited", self.login)
        return self.pull_json(pull)

    @route("GET", f"{PULL}/reviews")
    def list_reviews(self, call, number):
        return self.page(call, self.existing_pull(number).reviews, dict)

    @route("GET", f"{PULL}/comments")
    def list_notes(self, call, number):
        return self.page(call, self.existing_pull(number).notes)
