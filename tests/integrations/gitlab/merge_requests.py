"""The stand-in's merge requests: what people, pushes, pipelines and trains do to them."""

from datetime import timedelta

from tests.integrations.gitlab.records import DRAFT, MergeRequest, Moment, now
from tests.integrations.gitlab.repository import Repository
from tests.integrations.gitlab.site import locked

_DROPPED = "removed this merge request from the merge train because {}. [Learn more](/help)."


class MergeRequests(Repository):
    def __init__(self, folder, **options):
        super().__init__(folder, **options)
        self.pulls = []
        self.is_checking = False
        """While true, GitLab has not yet worked out whether anything can be merged."""
        self.lags = False
        """While true, no merge request learns of a push. `refresh` is the catching up."""

    def pull(self, number):
        return self.pulls[number - 1]

    @locked
    def propose(self, branch, title, body="", *, by, base="trunk", **traits):
        pull = MergeRequest(
            id=next(self.ids),
            number=len(self.pulls) + 1,
            title=title,
            body=body,
            author=self.user(by),
            branch=branch,
            base=base,
            versions=[Moment(next(self.ids), self.tip_of(branch))],
            **traits,
        )
        self.pulls.append(pull)
        self.find_head_pipeline(pull)
        self.announce_pull(pull, "open", pull.author)
        return pull

    @locked
    def push(self, branch, files, *, by):
        commit = self.repo.push_to(branch, files)
        if not self.lags:
            self.refresh(self.user(by))
        return commit

    @locked
    def refresh(self, by):
        for pull in self.pulls:
            if pull.state == "open" and self.tip_of(pull.branch) not in ("", pull.head):
                self.take_push(pull, by)

    def take_push(self, pull, by):
        before = pull.head
        pull.ahead += timedelta(seconds=1)
        pull.versions.append(Moment(next(self.ids), self.tip_of(pull.branch), pull.clock()))
        self.record(pull, "added 1 commit", by)
        if pull.train_pipeline:
            self.leave_train(pull, by, _DROPPED.format("source branch was updated"))
        if self.resets_approvals:
            pull.approvals.clear()
        if DRAFT.match(self.repo.git("log", "-1", "--format=%s", pull.head)) and not pull.draft:
            pull.title = f"Draft: {pull.title}"
            self.record(pull, f"marked this merge request as **draft** from {pull.head}", by)
        self.find_head_pipeline(pull)
        self.announce_pull(pull, "update", by, oldrev=before)

    def find_head_pipeline(self, pull):
        """With none for the new head, it stays the old head's."""
        own = [each for each in self.pipelines if each.tested == pull.head and not each.is_child]
        pull.head_pipeline = own[-1] if own else pull.head_pipeline

    @locked
    def report_check(self, sha, *, passed, log="", status=None):
        pull = next((each for each in self.pulls if each.head == sha), None)
        commit, ref = sha, pull.branch if pull else "trunk"
        if pull and self.settings.get("merge_pipelines_enabled"):
            commit, ref = self.trial_merge(pull), f"refs/merge-requests/{pull.number}/merge"
        pipeline = self.start_pipeline(commit, ref, tested=sha)
        if pull:
            self.find_head_pipeline(pull)
        self.end_pipeline(pipeline, pull, status or ("success" if passed else "failed"), log)
        return pipeline

    def end_pipeline(self, pipeline, pull, status, log):
        """That is no update of the merge request."""
        pipeline.status, pipeline.updated_at = status, now()
        self.add_job(pipeline, "test", status, log)
        self.add_job(pipeline, "style", "failed", "Only advice.", allow_failure=True)
        request = {"iid": pull.number} if pipeline.ref.startswith("refs/") else None
        self.announce("pipeline", self.us, self.pipeline_json(pipeline), merge_request=request)

    def trial_merge(self, pull):
        tree = self.merged_tree(pull.base, pull.head)
        return self.commit_tree(tree, [pull.base, pull.head], f"Merge into {pull.base}")

    def pipelines_of(self, pull):
        own = f"refs/merge-requests/{pull.number}/"
        found = [p for p in self.pipelines if p.ref == pull.branch or p.ref.startswith(own)]
        found = [each for each in found if not each.is_child]
        return sorted(found, key=lambda each: (each.ref == pull.branch, -each.id))

    @locked
    def approve(self, number, *, by, after_reading=30, noted=True):
        """A person reads the last push for a while first. The note comes from a queue."""
        pull, user = self.pull(number), self.user(by)
        pull.ahead += timedelta(seconds=after_reading)
        pull.approvals = [each for each in pull.approvals if each.what is not user]
        pull.approvals.append(Moment(next(self.ids), user, pull.clock()))
        if by in pull.reviewers:
            pull.reviewers[by] = "approved"
        if noted:
            self.record(pull, "approved this merge request", user)
        self.announce_pull(pull, "approved", user, touches=False)

    @locked
    def withdraw_approval(self, number, *, by):
        pull, user = self.pull(number), self.user(by)
        pull.approvals = [each for each in pull.approvals if each.what is not user]
        self.record(pull, "unapproved this merge request", user)
        self.announce_pull(pull, "unapproved", user, touches=False)

    @locked
    def comment_on_line(self, number, path, line, text, *, by):
        pull = self.pull(number)
        position = {"new_path": path, "old_path": path, "new_line": line, "old_line": None}
        return self.write(pull, text, self.user(by), position=position | {"head_sha": pull.head})

    @locked
    def request_changes(self, number, text, *, on=None, by):
        pull, user = self.pull(number), self.user(by)
        if on:
            self.comment_on_line(number, *on, by=by)
        self.write(pull, text, user)
        pull.approvals = [each for each in pull.approvals if each.what is not user]
        pull.reviewers[by] = "requested_changes"
        self.record(pull, "requested changes", user)
        self.announce_pull(pull, "update", user, touches=False)

    @locked
    def retitle(self, number, title, *, by):
        pull = self.pull(number)
        was_draft, pull.title = pull.draft, title
        if pull.draft != was_draft:
            state = "draft" if pull.draft else "ready"
            self.record(pull, f"marked this merge request as **{state}**", self.user(by))

    @locked
    def close_pull(self, number, *, by):
        pull = self.pull(number)
        pull.state, pull.ended_by, pull.train_pipeline = "closed", self.user(by), None
        self.announce_pull(pull, "close", pull.ended_by)

    @locked
    def reopen_pull(self, number, *, by):
        self.pull(number).state = "open"
        self.refresh(self.user(by))
        self.announce_pull(self.pull(number), "reopen", self.user(by))

    @locked
    def merge_by_hand(self, number, *, by):
        self.land(self.pull(number), self.user(by))

    @locked
    def finish_queue(self, number, *, passed, log=""):
        pull = self.pull(number)
        self.end_pipeline(pull.train_pipeline, pull, "success" if passed else "failed", log)
        if passed:
            self.land(pull, self.us)
        else:
            self.drop_from_train(number, "the pipeline did not succeed")

    @locked
    def drop_from_train(self, number, reason):
        self.leave_train(self.pull(number), self.us, _DROPPED.format(reason))

    def join_train(self, pull):
        ref = f"refs/merge-requests/{pull.number}/train"
        pull.head_pipeline = pull.train_pipeline = self.start_pipeline(
            self.trial_merge(pull), ref, tested=pull.head, created_at=pull.clock()
        )
        self.record(pull, "started a [merge train](/-/merge_trains)", self.us)
        self.announce_pull(pull, "update", self.us)

    def leave_train(self, pull, by, note):
        if pull.train_pipeline.status == "running":
            pull.train_pipeline.status = "canceled"
        pull.train_pipeline = None
        self.record(pull, note, by)
        self.announce_pull(pull, "update", by)

    def said_on_pull(self, number):
        return self.said_by_us(self.pull(number))

    def squashes(self, pull):
        return {"always": True, "never": False}.get(self.settings["squash_option"], pull.squash)

    def land(self, pull, by, *, merge_message=None, squash_message=None):
        tip, tree = pull.head, self.merged_tree(pull.base, pull.head)
        if self.squashes(pull):
            tip = self.commit_tree(tree, [pull.base], squash_message or pull.title)
            pull.squash_commit = tip
        if self.settings["merge_method"] != "ff":
            message = merge_message or f"Merge branch '{pull.branch}' into '{pull.base}'"
            tip = pull.merge_commit = self.commit_tree(tree, [pull.base, tip], message)
        self.repo.git("update-ref", f"refs/heads/{pull.base}", tip)
        if pull.remove_branch:
            self.repo.git("update-ref", "-d", f"refs/heads/{pull.branch}")
        pull.state, pull.ended_by, pull.train_pipeline = "merged", by, None
        self.announce_pull(pull, "merge", by)

    def rules_of(self, pull):
        rules, approvers = list(self.approval_rules), [each.what for each in pull.approvals]
        if self.code_owner:
            rule = {"name": "*", "rule_type": "code_owner", "approvals_required": 1}
            rules.append(rule | {"eligible_approvers": [self.code_owner]})
        for rule in rules:
            counted = [u for u in approvers if u in (rule["eligible_approvers"] or approvers)]
            met = len(counted) >= rule["approvals_required"]
            yield rule | {"approved_by": counted, "approved": met}

    def merge_status(self, pull):
        """The first check that fails."""
        if pull.state != "open":
            return "not_open"
        if self.is_checking:
            return "checking"
        if not self.tip_of(pull.branch):
            return "commits_status"
        settings = self.settings
        unresolved = any(note.position and not note.resolved for note in pull.notes)
        must_resolve = settings["only_allow_merge_if_all_discussions_are_resolved"]
        behind = not self.contains(pull.head, pull.base)
        failures = {
            "draft_status": pull.draft,
            "discussions_not_resolved": must_resolve and unresolved,
            "not_approved": not all(rule["approved"] for rule in self.rules_of(pull)),
            "requested_changes": self.is_paid and "requested_changes" in pull.reviewers.values(),
            self.pipeline_status(pull): settings["only_allow_merge_if_pipeline_succeeds"],
            "conflict": behind and self.merged_tree(pull.base, pull.head) is None,
            "need_rebase": behind and settings["merge_method"] != "merge",
        }
        return next((name for name, fails in failures.items() if name and fails), "mergeable")

    def pipeline_status(self, pull):
        own = [p for p in self.pipelines_of(pull) if not p.ref.endswith("/train")]
        status = next((each.status for each in own if each.tested == pull.head), None)
        if status == "skipped" and self.settings["allow_merge_on_skipped_pipeline"]:
            return ""
        return {"success": "", "running": "ci_still_running"}.get(status, "ci_must_pass")

    def announce_pull(self, pull, action, by, *, touches=True, **more):
        if touches:
            pull.change()
        attributes = pull.json() | {"action": action, "last_commit": {"id": pull.head}}
        self.announce("merge_request", by, attributes | more, changes={})
