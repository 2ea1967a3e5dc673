"""A GitLab with one project in a subgroup. This file has the API of its merge requests, and git."""

from tests.integrations.gitlab.issues import Issues
from tests.integrations.gitlab.merge_requests import MergeRequests
from tests.integrations.gitlab.records import CLOSES, Issue, quick_actions, stamp
from tests.integrations.gitlab.site import MAINTAINER, PROJECT, PROJECT_ID, refusal
from tests.integrations.standins import Refuse, Reply, route

REQUEST = rf"{PROJECT}/merge_requests/(\d+)"
CAR = rf"{PROJECT}/merge_trains/merge_requests/(\d+)"
GIT = r"(/.+\.git/.+)"


class StandIn(Issues, MergeRequests):
    def noted(self, on):
        return {"issue" if isinstance(on, Issue) else "merge_request": on.json()}

    def obey(self, on, command, argument, by):
        handle = by["username"]
        if isinstance(on, Issue):
            if command == "close":
                self.shut(on, by)
            elif command == "label":
                self.update_labels(on, by, add=[argument.lstrip("~")])
        elif command == "close":
            self.close_pull(on.number, by=handle)
        elif command == "approve":
            self.approve(on.number, by=handle)
        elif command == "draft":
            self.retitle(on.number, f"Draft: {on.title}", by=handle)
        elif command == "merge" and self.merge_status(on) == "mergeable":
            self.land(on, by)

    def land(self, pull, by, **messages):
        """Closing patterns are sought in the raw text, so a code block hides none."""
        super().land(pull, by, **messages)
        for number in CLOSES.findall(f"{pull.title}\n{pull.body}"):
            if issue := self.issues.get(int(number)):
                self.shut(issue, by)

    @route("GET", GIT)
    @route("POST", GIT)
    def git(self, call, path):
        def accepts(user, password):
            return bool(user) and password == self.token and not self.revoked

        reply = self.serve_git(call, path=path, accepts=accepts)
        if path.endswith("git-receive-pack") and not self.lags:
            self.refresh(self.us)
        return reply

    def found_pull(self, number):
        if not 0 < int(number) <= len(self.pulls):
            raise refusal(404, "404 Not found")
        return self.pull(int(number))

    def listed_json(self, pull):
        """In a list, GitLab does not work the merge status out again."""
        return pull.json() | {
            "web_url": f"{self.web_url}/-/merge_requests/{pull.number}",
            "draft": pull.draft,
            "sha": pull.head,
            "source_branch": pull.branch,
            "target_branch": pull.base,
            "source_project_id": PROJECT_ID + pull.from_fork,
            "target_project_id": PROJECT_ID,
            "detailed_merge_status": "unchecked",
            "squash": pull.squash,
            "squash_on_merge": self.squashes(pull),
            "merge_commit_sha": pull.merge_commit,
            "squash_commit_sha": pull.squash_commit,
            "merge_user": pull.ended_by if pull.state == "merged" else None,
        }

    def pull_json(self, pull):
        status = self.merge_status(pull)
        return self.listed_json(pull) | {
            "detailed_merge_status": status,
            "has_conflicts": status == "conflict",
            "merge_error": None,
            "head_pipeline": pull.head_pipeline and self.pipeline_json(pull.head_pipeline),
        }

    @route("GET", f"{PROJECT}/merge_requests")
    def get_pulls(self, call):
        filters = {
            "source_branch": lambda pull: pull.branch,
            "target_branch": lambda pull: pull.base,
            "author_id": lambda pull: str(pull.author["id"]),
        }
        found = self.listed(call, self.pulls, filters=filters)
        for name in filters.keys() & call.query.keys():
            found = [pull for pull in found if filters[name](pull) == call.query[name]]
        return self.page(call, [*map(self.listed_json, found)])

    @route("POST", f"{PROJECT}/merge_requests")
    def post_pull(self, call):
        asked = call.json
        branch, base = asked["source_branch"], asked["target_branch"]
        if not self.tip_of(branch):
            raise refusal(400, {"source_branch": ["does not exist"]})
        for pull in self.pulls:
            if (pull.branch, pull.base, pull.state, pull.from_fork) == (
                branch,
                base,
                "open",
                False,
            ):
                said = "Another open merge request already exists for this source branch"
                raise refusal(409, [f"{said}: !{pull.number}"])
        body, commands = quick_actions(asked.get("description", ""), by_pattern=self.old)
        pull = self.propose(branch, asked["title"], body, by=self.us["username"], base=base)
        pull.squash = asked.get("squash", False)
        pull.remove_branch = asked.get("remove_source_branch", False)
        self.run(pull, commands, self.us)
        return Reply(self.pull_json(pull), 201)

    @route("GET", REQUEST)
    def get_pull(self, call, number):
        return self.pull_json(self.found_pull(number))

    @route("PUT", REQUEST)
    def put_pull(self, call, number):
        pull, asked = self.found_pull(number), call.json
        self.retitle(pull.number, asked.get("title", pull.title), by=self.us["username"])
        if "description" in asked:
            pull.body, commands = quick_actions(asked["description"], by_pattern=self.old)
            self.run(pull, commands, self.us)
        self.announce_pull(pull, "update", self.us)
        return self.pull_json(pull)

    def require_mergeable(self, pull, asked, *, otherwise):
        if self.role < MAINTAINER:
            raise refusal(401, "401 Unauthorized")
        if asked.get("sha", pull.head) != pull.head:
            raise refusal(409, f"SHA does not match HEAD of source branch: {pull.head}")
        if self.merge_status(pull) != "mergeable":
            raise otherwise
        pull.squash = asked.get("squash") or pull.squash

    @route("PUT", f"{REQUEST}/merge")
    def put_merge(self, call, number):
        pull, asked = self.found_pull(number), call.json
        self.require_mergeable(pull, asked, otherwise=refusal(405, "405 Method Not Allowed"))
        unsquashed = self.settings["squash_option"] == "always" and not pull.squash
        if unsquashed or self.tip_of(pull.branch) != pull.head:
            raise refusal(422, "Branch cannot be merged")
        self.land(
            pull,
            self.us,
            merge_message=asked.get("merge_commit_message"),
            squash_message=asked.get("squash_commit_message"),
        )
        return self.pull_json(pull)

    def require_trains(self):
        self.require_paid_code()
        if not self.is_paid:
            raise refusal(403, "403 Forbidden")

    @route("GET", CAR)
    def get_car(self, call, number):
        self.require_trains()
        if not (pipeline := self.found_pull(number).train_pipeline):
            raise refusal(404, "404 Merge Train Merge Request Not Found")
        return {"id": pipeline.id, "status": "fresh", "pipeline": self.pipeline_json(pipeline)}

    @route("POST", CAR)
    def post_car(self, call, number):
        self.require_trains()
        pull, failure = self.found_pull(number), refusal(400, "Failed to merge")
        self.require_mergeable(pull, call.json, otherwise=failure)
        if pull.train_pipeline or not self.settings["merge_trains_enabled"]:
            raise failure
        self.join_train(pull)
        return Reply([self.get_car(call, number)], 201)

    @route("POST", f"{REQUEST}/cancel_merge_when_pipeline_succeeds")
    def post_cancel(self, call, number):
        pull = self.found_pull(number)
        if not pull.train_pipeline:
            said = "Can't cancel the automatic merge"
            return Reply({"status": "error", "message": said, "http_status": 406}, 201)
        self.leave_train(pull, self.us, "removed this merge request from the merge train")
        return Reply({"status": "success"}, 201)

    @route("GET", f"{REQUEST}/notes")
    def get_pull_notes(self, call, number):
        return self.notes_page(call, self.found_pull(number))

    @route("POST", f"{REQUEST}/notes")
    def post_pull_note(self, call, number):
        return self.note_posted(call, self.found_pull(number))

    @route("GET", f"{REQUEST}/versions")
    def get_versions(self, call, number):
        versions = [
            {"id": each.id, "head_commit_sha": each.what, "created_at": stamp(each.created_at)}
            for each in reversed(self.found_pull(number).versions)
        ]
        return self.page(call, versions)

    @route("GET", f"{REQUEST}/pipelines")
    def get_pull_pipelines(self, call, number):
        pipelines = self.pipelines_of(self.found_pull(number))
        return self.page(call, [*map(self.pipeline_json, pipelines)])

    @route("GET", f"{REQUEST}/reviewers")
    def get_reviewers(self, call, number):
        states = self.found_pull(number).reviewers.items()
        return self.page(call, [{"user": self.user(by), "state": state} for by, state in states])

    @route("GET", f"{REQUEST}/approvals")
    def get_approvals(self, call, number):
        pull = self.found_pull(number)
        approved_by = [
            {"user": each.what} | ({} if self.old else {"approved_at": stamp(each.created_at)})
            for each in pull.approvals
        ]
        if self.tier == "community":
            return {"approved": bool(approved_by), "approved_by": approved_by}
        unmet = [rule for rule in self.rules_of(pull) if not rule["approved"]]
        left = sum(rule["approvals_required"] - len(rule["approved_by"]) for rule in unmet)
        return {"approved": not left, "approved_by": approved_by, "approvals_left": left}

    @route("GET", f"{REQUEST}/approval_state")
    def get_approval_state(self, call, number):
        self.require_paid_code()
        rules = list(self.rules_of(self.found_pull(number)))
        return {"approval_rules_overwritten": False, "rules": rules}

    @route("GET", f"{REQUEST}/status_checks")
    def get_status_checks(self, call, number):
        if not self.is_paid:
            raise Refuse(401, {"message": "401 Unauthorized"})
        return self.page(call, self.status_checks)
