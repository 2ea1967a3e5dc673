"""Asking GitHub to merge one commit, at once or through its queue."""

import time
from dataclasses import dataclass

from apps.core.errors import Unavailable
from apps.core.text import one_line
from apps.integrations.github import queries
from apps.integrations.github.client import GitHubClient
from apps.integrations.github.shapes import MergeRequest, Pull
from apps.integrations.http import Rejected
from apps.repos.contract import Obstructed

_PAUSES_SECONDS = (0.2, 0.5, 1, 2, 4)


def obstructed(why: str) -> Obstructed:
    return Obstructed("merge_blocked", f"GitHub will not merge it: {one_line(why, 400)}")


@dataclass(frozen=True)
class Merge:
    client: GitHubClient
    path: str
    pull: Pull
    commit: dict[str, str] | None
    """Its method, title and message. None where a merge queue decides those."""

    def request(self) -> str | None:
        """The merge commit, or None once it is in the queue."""
        try:
            return self._in_background()
        except Rejected as refusal:
            if not self.client.lacks_endpoint(refusal):
                raise obstructed(self.client.said(refusal.response)) from None
        try:
            return self._without_background()
        except Rejected as refusal:
            if "Base branch was modified" in refusal.message:
                raise Unavailable("Another merge came first on GitHub. We try again.") from None
            raise obstructed(self.client.said(refusal.response)) from None

    def _in_background(self) -> str | None:
        request = self._submit()
        for pause in _PAUSES_SECONDS:
            if request.status != "pending" or request.head_sha != self.pull.head_sha:
                break
            time.sleep(pause)
            request = self.client.one(MergeRequest, f"{self.path}/merge-async/{request.uuid}")
        if request.status == "pending":  # The next attempt finds this request again.
            raise Unavailable("GitHub is still working on a merge. We keep asking.")
        if request.status == "failed":
            raise obstructed(request.message)
        return request.sha or None

    def _submit(self) -> MergeRequest:
        action = "direct_merge" if self.commit else "merge_queue"
        body = {"sha": self.pull.head_sha, "merge_action": action, **(self.commit or {})}
        try:
            reply = self.client.send("PUT", f"{self.path}/merge-async", **body)
        except Rejected as refusal:
            if refusal.response.status_code != 409:
                raise
            reply = self.client.json(refusal.response)  # The request that is already pending.
        return self.client.parse(MergeRequest, reply)

    def _without_background(self) -> str | None:
        sha, node = self.pull.head_sha, self.pull.node_id
        if self.commit:
            return self.client.send("PUT", f"{self.path}/merge", sha=sha, **self.commit)["sha"]
        if not is_queued(self.client, self.pull):
            self.client.graphql(queries.ENQUEUE, id=node, head=sha)
        return None


def is_queued(client: GitHubClient, pull: Pull) -> bool:
    return client.graphql(queries.PULL, id=pull.node_id)["node"]["isInMergeQueue"]
