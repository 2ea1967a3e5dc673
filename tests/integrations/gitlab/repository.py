"""The stand-in's repository, its rules and its pipelines."""

from tests.integrations.gitlab.records import Pipeline, stamp
from tests.integrations.gitlab.site import (
    MAINTAINER,
    PROJECT,
    PROJECT_ID,
    Site,
    locked,
    refusal,
)
from tests.integrations.standins import Reply, route
from tests.support.repos import Repo

PIPELINE = rf"{PROJECT}/pipelines/(\d+)"
TRACE = (
    "section_start:1700000000:step_script\r\x1b[0K\x1b[32;1m$ make test\x1b[0;m\n{}\n"
    "section_end:1700000009:step_script\r\x1b[0K\x1b[31;1mERROR: Job failed: exit code 1\x1b[0;m\n"
)


class Repository(Site):
    def __init__(self, folder, **options):
        super().__init__(folder, **options)
        self.repo = Repo(folder / self.repository, branch="trunk").make_bare()
        self.pipelines, self.approval_rules, self.push_rule = [], [], None
        self.code_owner, self.resets_approvals = None, False
        self.status_checks = []

    def require_check(self):
        self.settings["only_allow_merge_if_pipeline_succeeds"] = True

    @locked
    def require_approvals(self, count, *, code_owner=None):
        assert self.is_paid
        rule = {"name": "All Members", "rule_type": "any_approver", "approvals_required": count}
        self.approval_rules = [rule | {"eligible_approvers": [], "protected_branches": []}]
        self.code_owner = code_owner and self.user(code_owner)

    def require_signed_commits(self):
        self.push_rule = {"reject_unsigned_commits": True, "commit_message_regex": ""}

    def dismiss_stale_approvals(self):
        self.resets_approvals = True

    def allow_only(self, method):
        """One of merge, squash and rebase. The last two leave no merge commit."""
        self.settings["merge_method"] = "merge" if method == "merge" else "ff"
        self.settings["squash_option"] = "always" if method == "squash" else "never"

    def use_merged_results(self):
        self.settings["merge_pipelines_enabled"] = True

    def use_merge_queue(self):
        self.settings |= {"merge_pipelines_enabled": True, "merge_trains_enabled": True}

    def tip_of(self, branch):
        return self.repo.git("for-each-ref", "--format=%(objectname)", f"refs/heads/{branch}")

    def contains(self, commit, ancestor):
        return self.repo.git("merge-base", commit, ancestor) == self.repo.tip(ancestor)

    def merged_tree(self, base, head):
        """None if they conflict."""
        try:
            return self.repo.git("merge-tree", "--write-tree", base, head)
        except AssertionError:
            return None

    def commit_tree(self, tree, parents, message):
        links = [part for parent in parents for part in ("-p", parent)]
        return self.repo.git("commit-tree", tree, *links, "-m", message)

    def start_pipeline(self, sha, ref, *, tested, status="running", **traits):
        self.pipelines.append(Pipeline(next(self.ids), sha, ref, status, tested, **traits))
        return self.pipelines[-1]

    def add_job(self, pipeline, name, status, log="", **traits):
        job = {"id": next(self.ids), "name": name, "status": status, "allow_failure": False}
        reason = {"failure_reason": "script_failure"} if status == "failed" else {}
        pipeline.jobs.append(job | reason | {"log": log} | traits)

    @locked
    def fail_in_child_pipeline(self, parent, log):
        child = self.start_pipeline(parent.sha, parent.ref, tested=parent.tested, status="failed")
        child.is_child = True
        self.add_job(child, "deep", "failed", log)
        self.add_job(parent, "trigger", "failed", downstream_pipeline=self.pipeline_json(child))

    def pipeline_json(self, pipeline):
        return {
            "id": pipeline.id,
            "project_id": PROJECT_ID,
            "sha": pipeline.sha,
            "ref": pipeline.ref,
            "status": pipeline.status,
            "web_url": f"{self.web_url}/-/pipelines/{pipeline.id}",
            "created_at": stamp(pipeline.created_at),
            "updated_at": stamp(pipeline.updated_at),
        }

    def found_pipeline(self, number):
        for pipeline in self.pipelines:
            if pipeline.id == int(number):
                return pipeline
        raise refusal(404, "404 Not found")

    @route("GET", f"{PROJECT}/pipelines")
    def get_pipelines(self, call):
        found = self.listed(call, [each for each in self.pipelines if not each.is_child])
        return self.page(call, [*map(self.pipeline_json, found)])

    @route("GET", PIPELINE)
    def get_pipeline(self, call, number):
        return self.pipeline_json(self.found_pipeline(number)) | {"yaml_errors": None}

    @route("GET", f"{PIPELINE}/(jobs|bridges)")
    def get_jobs(self, call, number, kind):
        jobs = [
            {name: value for name, value in job.items() if name != "log"}
            for job in reversed(self.found_pipeline(number).jobs)
            if ("downstream_pipeline" in job) == (kind == "bridges")
            and call.query.get("scope[]", job["status"]) == job["status"]
        ]
        return self.page(call, jobs)

    @route("GET", rf"{PROJECT}/jobs/(\d+)/trace")
    def get_trace(self, call, number):
        [job] = [job for each in self.pipelines for job in each.jobs if job["id"] == int(number)]
        return Reply(TRACE.format(job["log"]).encode())

    @route("GET", f"{PROJECT}/repository/branches/([^/]+)")
    def get_branch(self, call, name):
        if not (tip := self.tip_of(name)):
            raise refusal(404, "404 Branch Not Found")
        return {"name": name, "commit": {"id": tip}}

    @route("GET", f"{PROJECT}/repository/commits/([0-9a-f]+)")
    def get_commit(self, call, sha):
        return {"id": sha, "parent_ids": self.repo.git("log", "-1", "--format=%P", sha).split()}

    @route("GET", f"{PROJECT}/protected_branches")
    def get_protected_branches(self, call):
        """The default branch is protected from the start, and only maintainers merge into it."""
        trunk = {"name": "trunk", "merge_access_levels": [{"access_level": MAINTAINER}]}
        owners = {"code_owner_approval_required": bool(self.code_owner)} if self.is_paid else {}
        return self.page(call, [trunk | owners])

    @route("GET", f"{PROJECT}/approval_rules")
    def get_approval_rules(self, call):
        self.require_paid_code()
        return self.page(call, self.approval_rules)

    @route("GET", f"{PROJECT}/push_rule")
    def get_push_rule(self, call):
        self.require_paid_code()
        if self.role < MAINTAINER:
            raise refusal(403, "403 Forbidden")
        if not self.is_paid:
            raise refusal(404, "404 Not Found")
        return self.push_rule or Reply(b"null")
