"""A merge request's pipelines as checks, and failed jobs' traces as their logs."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, islice
from typing import Literal

from apps.core.text import one_line, printable
from apps.integrations.gitlab.client import GitLabClient
from apps.integrations.gitlab.notes import last_record
from apps.integrations.gitlab.reviews import History
from apps.integrations.gitlab.shapes import (
    Commit,
    Job,
    MergeRequest,
    Pipeline,
    Project,
    StatusCheck,
)
from apps.integrations.http import Rejected
from apps.repos.contract import Check

State = Literal["pending", "passed", "failed"]

_STATES: dict[str, State] = {"success": "passed", "passed": "passed", "failed": "failed"}
_WAITS_FOR_A_PERSON = ("canceled", "manual", "skipped")
_DROPPED = "removed this merge request from the merge train because "
_JOBS_SHOWN = 5
_LOG_CHARACTERS = 12_000
_SECTION = re.compile(r"section_(?:start|end):\d+:[^\r\n]*\r")


class Pipelines:
    def __init__(self, history: History, request: MergeRequest) -> None:
        self.client, self.history, self.request = history.client, history, request

    def required(self, project: Project) -> Iterator[Check]:
        if project.only_allow_merge_if_pipeline_succeeds:
            yield _check_of(self._of_head(), project)
        if project.only_allow_merge_if_all_status_checks_passed:
            for each in self.client.each(StatusCheck, f"{self.history.path}/status_checks"):
                yield Check(each.name, _STATES.get(each.status, "pending"))

    def reported(self, project: Project) -> Iterator[Check]:
        if pipeline := self._of_head():
            yield _check_of(pipeline, project)

    def train_failures(self) -> Iterator[Check]:
        """Why the train dropped this very head. A push drops it too, and that is no failure."""
        record = last_record(self.history.notes, r"(started|added|removed) .*merge train")
        if not record or not record.body.startswith(_DROPPED) or "was updated" in record.body:
            return
        pushed_at = max(version.created_at for version in self.history.versions)
        if record.created_at < pushed_at:
            return
        last = next(filter(_is_of_train, self._all), None)
        if last and last.status == "failed" and last.created_at >= pushed_at:
            yield Check("merge train", "failed", last.web_url, _id_of(last))
        else:
            why = record.body.removeprefix(_DROPPED).partition(". [Learn more]")[0]
            yield Check(f"merge train ({one_line(why)})", "failed", self.request.web_url)

    @cached_property
    def _all(self) -> list[Pipeline]:
        """GitLab lists a merge request's own pipelines before its branch's, each newest first."""
        return list(islice(self.client.each(Pipeline, f"{self.history.path}/pipelines"), 100))

    def _of_head(self) -> Pipeline | None:
        """`head_pipeline` is the last commit's until the new one has one, and a train's on one."""
        pipeline = self.request.head_pipeline
        if pipeline and _is_of_train(pipeline):
            newest_of_each_ref = {each.ref: each for each in reversed(self._all)}.values()
            others = (p for p in self._all if p in newest_of_each_ref and not _is_of_train(p))
            return next(filter(self._tests_head, others), None)
        return pipeline if pipeline and self._tests_head(pipeline) else None

    def _tests_head(self, pipeline: Pipeline) -> bool:
        """A merged results pipeline runs on a merge of the head into the target."""
        if pipeline.ref != f"refs/merge-requests/{self.request.iid}/merge":
            return pipeline.sha == self.request.sha
        path = f"/projects/{pipeline.project_id}/repository/commits/{pipeline.sha}"
        merge = self.client.find(Commit, path)
        return merge is not None and merge.parent_ids[1:] == [self.request.sha]


def log_of(client: GitLabClient, check: Check) -> str:
    if not check.id:
        return ""
    project_id, _, pipeline_id = check.id.partition("/")
    path = f"/projects/{int(project_id)}/pipelines/{int(pipeline_id)}"
    if (pipeline := client.find(Pipeline, path)) is None:
        return ""
    failures = list(islice(_failures(client, pipeline), _JOBS_SHOWN))
    share = _LOG_CHARACTERS // max(len(failures), 1)
    logs = [f"{heading}\n{output[-share:]}".strip() for heading, output in failures]
    return "\n\n".join(logs) or pipeline.yaml_errors or f"No job failed. See {pipeline.web_url}"


def _failures(client: GitLabClient, pipeline: Pipeline) -> Iterator[tuple[str, str]]:
    """Each job that failed the pipeline, with its output. Those of child pipelines are included."""
    project = f"/projects/{pipeline.project_id}"
    jobs, triggers = (
        client.each(Job, f"{project}/pipelines/{pipeline.id}/{kind}", **{"scope[]": "failed"})
        for kind in ("jobs", "bridges")
    )
    for job in chain(jobs, triggers):
        if job.allow_failure:
            continue
        heading = f"Job {job.name} failed ({job.failure_reason or 'no reason given'})."
        if (child := job.downstream_pipeline) is None:
            yield heading, _trace(client, f"{project}/jobs/{job.id}/trace")
        elif child.project_id == pipeline.project_id:
            yield from _failures(client, child)
        else:  # Another project's output is not this one's to read.
            yield heading, f"See {child.web_url}"


def _trace(client: GitLabClient, path: str) -> str:
    try:
        content = client.request("GET", path, keep_end=True).content
    except Rejected as refusal:
        if client.is_missing(refusal) or refusal.response.status_code == 403:
            return f"Its log cannot be read. {refusal}"
        raise
    end = content[-8 * _LOG_CHARACTERS :].decode(errors="replace")
    return printable(_SECTION.sub("", end)).strip()


def _check_of(pipeline: Pipeline | None, project: Project) -> Check:
    if pipeline is None:
        return Check("pipeline", "pending")
    status = pipeline.status
    if status == "skipped" and project.allow_merge_on_skipped_pipeline:
        status = "success"
    name = f"pipeline ({status})" if status in _WAITS_FOR_A_PERSON else "pipeline"
    return Check(name, _STATES.get(status, "pending"), pipeline.web_url, _id_of(pipeline))


def _id_of(pipeline: Pipeline) -> str:
    return f"{pipeline.project_id}/{pipeline.id}"


def _is_of_train(pipeline: Pipeline) -> bool:
    return re.fullmatch(r"refs/merge-requests/\d+/train", pipeline.ref) is not None
