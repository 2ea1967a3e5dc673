"""GitHub on loopback. Its options are `app`, `enterprise` and `classic`.

This file has merges, the merge queue and GraphQL. The classes that it builds on have the rest.
"""

import re
import tempfile
import uuid

from graphql import GraphQLError, build_schema, graphql_sync

from tests.integrations.github.pulls import PULL, Pulls
from tests.integrations.github.server import refuse
from tests.integrations.standins import Reply, route

QUEUE = "github-merge-queue[bot]"
# GitHub's own schema takes seconds to load, so just one test checks the queries against it.
_SCHEMA = build_schema("""
    scalar GitObjectID
    enum ItemType { REMOVED_FROM_MERGE_QUEUE_EVENT }
    type Query { repository(owner: String!, name: String!): Repository, node(id: ID!): PullRequest }
    type Repository { mergeQueue(branch: String): MergeQueue, ref(qualifiedName: String!): Ref }
    type MergeQueue { id: ID! }
    type Ref { refUpdateRule: RefUpdateRule }
    type RefUpdateRule {
      requiredApprovingReviewCount: Int
      requiresCodeOwnerReviews: Boolean!
      requiresConversationResolution: Boolean!
      requiresLinearHistory: Boolean!
      requiresSignatures: Boolean!
    }
    type PullRequest {
      reviewDecision: String
      isInMergeQueue: Boolean!
      timelineItems(last: Int, itemTypes: [ItemType!]): Items!
    }
    type Items { nodes: [RemovedFromMergeQueueEvent] }
    type RemovedFromMergeQueueEvent { reason: String, beforeCommit: Commit }
    type Commit { oid: GitObjectID! }
    input Enqueue { pullRequestId: ID!, expectedHeadOid: GitObjectID }
    input Dequeue { id: ID! }
    type Done { clientMutationId: String }
    type Mutation {
      enqueuePullRequest(input: Enqueue!): Done
      dequeuePullRequest(input: Dequeue!): Done
    }
""")


class Unmergeable(GraphQLError):
    pass


class StandIn(Pulls):
    def __init__(self, folder, **options):
        self.is_admin = False
        """An admin's plain merge goes past the rules."""
        self.holds_merges = False
        """While it is true, a merge in the background stays pending."""
        self._requests_by_uuid = {}
        super().__init__(folder, **options)

    def merge_by_hand(self, number, *, by):
        with self.lock:
            pull = self.find(number)
            self._land(pull, self._build(pull, {}), by)

    def finish_queue(self, number, *, passed, log=""):
        with self.lock:
            pull = self.find(number)
            assert pull.is_queued
            if not self.rules.checks:  # A queue tests only what is required.
                self.require_check()
                self.report_check(pull.head, passed=True)
            group = self._build(pull, {})
            for name in self.rules.checks:
                self.report_check(group, passed=passed, log=log, name=name)
            self.leave_queue(pull, "merged" if passed else "failed_checks", QUEUE, group=group)
            if passed:
                self._land(pull, group, QUEUE)

    def _build(self, pull, asked):
        """The commit that the base would move to."""
        method = asked.get("merge_method", self.methods[0])
        title = asked.get("commit_title", f"Merge pull request #{pull.number}")
        message = f"{title}\n\n{asked.get('commit_message', pull.title)}"
        steps = {
            "merge": [("merge", "--no-ff", "-m", message, pull.head)],
            "squash": [("merge", "--squash", pull.head), ("commit", "-m", message)],
            "rebase": [("rebase", "--force-rebase", "HEAD", pull.head)],
        }
        with tempfile.TemporaryDirectory() as clone:
            self.repo.git("clone", "-q", "-b", pull.base, self.repo.path, clone)
            try:
                for step in steps[method]:
                    self.repo.git(*step, cwd=clone)
            except AssertionError:
                raise Unmergeable("Pull Request has merge conflicts") from None
            self.repo.git("fetch", "-q", clone, "HEAD")
            return self.repo.git("rev-parse", "HEAD", cwd=clone)

    def _land(self, pull, commit, by):
        self.repo.git("update-ref", f"refs/heads/{pull.base}", commit)
        pull.state, pull.merge_sha, pull.merged_by, pull.is_queued = "merged", commit, by, False
        self.record(pull, "merged", by)
        self.record(pull, "closed", by)
        self.announce_pull(pull, "closed", by)
        keyword = r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? (?:acme/app)?#(\d+)"
        for number in re.findall(keyword, pull.body, re.IGNORECASE):
            if int(number) in self.issues and self.is_open(number):
                self.close_issue(number, by=by)

    def _require_mergeable(self, pull, sha, *, bypass=False):
        if sha not in (None, pull.head):
            raise Unmergeable("Head branch was modified. Review and try the merge again.")
        if pull.state != "open":
            raise Unmergeable("Pull Request is not mergeable")
        if (rule := self.broken_rule(pull)) and not bypass:
            raise Unmergeable(rule)

    def _merge(self, pull, asked, *, bypass=False):
        self._require_mergeable(pull, asked.get("sha"), bypass=bypass)
        if self.rules.queue:
            raise Unmergeable("Changes must be made through the merge queue")
        method = asked.get("merge_method", "merge")
        is_allowed = method in self.methods and method in self.rules.methods
        if not is_allowed or (self.rules.linear and method == "merge"):
            raise Unmergeable(f"The {method} method is not allowed on this repository.")
        self._land(pull, self._build(pull, asked | {"merge_method": method}), self.login)

    def _enqueue(self, pull, sha):
        self._require_mergeable(pull, sha)
        if pull.is_queued or not self.rules.queue:
            raise Unmergeable("Pull request is already in the queue, or there is none.")
        pull.is_queued = True
        self.record(pull, "added_to_merge_queue", self.login)
        self.announce_pull(pull, "enqueued", self.login)

    @route("PUT", f"{PULL}/merge")
    def merge_now(self, call, number):
        pull = self.existing_pull(number)
        try:
            self._merge(pull, call.json, bypass=self.is_admin)
        except Unmergeable as why:
            raise refuse(409 if "Head branch" in why.message else 405, why.message) from None
        return {
            "sha": pull.merge_sha,
            "merged": True,
            "message": "Pull Request successfully merged",
        }

    @route("PUT", f"{PULL}/merge-async")
    def merge_later(self, call, number):
        pull = self.existing_pull(number)
        if pull.state == "closed":
            return Reply(_result("failed", "Pull request is closed."), 400)
        if pull.state == "merged" or pull.is_queued:
            return _outcome(pull)
        for other, _, result in self._requests_by_uuid.values():
            if other is pull and result["status"] == "pending":
                return Reply(result, 409)
        asked = {"sha": pull.head, "merge_action": "default"} | call.json
        pending = _result(
            "pending",
            "Merge request enqueued.",
            uuid=(key := str(uuid.uuid4())),
            merge_method=asked.get("merge_method", "default"),
            merge_action=asked["merge_action"],
            expected_head_sha=asked["sha"],
        )
        self._requests_by_uuid[key] = (pull, asked, pending)
        self._work_on(key)
        return Reply(pending, 202)

    @route("GET", f"{PULL}/merge-async/([^/]+)")
    def get_merge_request(self, call, number, key):
        self._work_on(key)
        return self._requests_by_uuid[key][2]

    def _work_on(self, key):
        pull, asked, result = self._requests_by_uuid[key]
        if self.holds_merges or result["status"] != "pending":
            return
        queues = {"merge_queue": True, "direct_merge": False, "default": self.rules.queue}
        try:
            if queues[asked["merge_action"]]:
                self._enqueue(pull, asked["sha"])
            else:
                self._merge(pull, asked)
            result = _outcome(pull)
        except Unmergeable as why:
            result = _result("failed", why.message)
        self._requests_by_uuid[key] = (pull, asked, result)

    @route("POST", "/graphql")
    def graphql(self, call):
        root = {
            "repository": lambda _, owner, name: self._repository_node(),
            "node": lambda _, **given: self._pull_node(self._by_node(given["id"])),
            "enqueuePullRequest": lambda _, **given: self._enqueue_node(**given["input"]),
            "dequeuePullRequest": lambda _, **given: self._dequeue_node(given["input"]["id"]),
        }
        asked = call.json
        result = graphql_sync(_SCHEMA, asked["query"], root, variable_values=asked["variables"])
        errors = result.errors or []
        refusals = [each for each in errors if isinstance(each.original_error or each, Unmergeable)]
        self.violations += [f"GraphQL: {each}" for each in errors if each not in refusals]
        said = [{"type": "UNPROCESSABLE", "message": each.message} for each in errors]
        return {"data": result.data} | ({"errors": said} if said else {})

    def _by_node(self, node):
        return self.find(node.removeprefix("PR_"))

    def _repository_node(self):
        rule = {
            "requiredApprovingReviewCount": self.rules.approvals,
            "requiresCodeOwnerReviews": bool(self.rules.code_owner),
            "requiresConversationResolution": False,
            "requiresLinearHistory": self.rules.linear,
            "requiresSignatures": self.rules.signed,
        }

        def ref(_, **given):
            branch = given["qualifiedName"].removeprefix("refs/heads/")
            return {"refUpdateRule": rule if self.is_protected(branch) else None}

        return {"mergeQueue": {"id": "MQ_1"} if self.rules.queue else None, "ref": ref}

    def _pull_node(self, pull):
        return {
            "reviewDecision": self.review_decision(pull),
            "isInMergeQueue": pull.is_queued,
            "timelineItems": lambda _, last, **__: {"nodes": pull.removals[-last:]},
        }

    def _enqueue_node(self, **given):
        self._enqueue(self._by_node(given["pullRequestId"]), given.get("expectedHeadOid"))
        return {}

    def _dequeue_node(self, node):
        if not (pull := self._by_node(node)).is_queued:
            raise Unmergeable("Pull request is not in the queue.")
        self.leave_queue(pull, "manual", self.login)
        return {}


def _result(status, message, **details):
    return {"status": status, "details": {"message": message, **details}}


def _outcome(pull):
    if pull.is_queued:
        return _result("enqueued", "Pull request is in the merge queue.")
    return _result("merged", "Pull request was merged.", sha=pull.merge_sha)
