"""Check runs and commit statuses, and what they wrote."""

import re
from contextlib import suppress
from typing import Literal

from apps.integrations.github.client import GitHubClient
from apps.integrations.github.shapes import Annotation, App, CheckRun, Requirement, Status
from apps.integrations.http import Rejected
from apps.repos.contract import Check

MAX_LOG_CHARACTERS = 20_000
_PASSING = ("success", "neutral", "skipped")
_TIMESTAMP = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ", re.MULTILINE)

State = Literal["pending", "passed", "failed"]
_WORST_FIRST: tuple[State, ...] = ("failed", "pending", "passed")


def _state(result: str | None) -> State:
    if result in (None, "pending"):
        return "pending"
    return "passed" if result in _PASSING else "failed"


class Checks:
    """A check's id is `run:ID` for a check run, and `status:COMMIT` for a commit status."""

    def __init__(self, client: GitHubClient, repository: str) -> None:
        self.client = client
        self.path = f"/repos/{repository}"

    def on(self, sha: str, required: list[Requirement]) -> tuple[Check, ...]:
        if not required:
            return ()
        runs, statuses = self._runs(sha), self._statuses(sha)
        return tuple(self._judge(each, sha, runs, statuses) for each in required)

    def reported_on(self, sha: str) -> tuple[Check, ...]:
        runs, statuses = self._runs(sha), self._statuses(sha)
        names = sorted({run.name for run in runs} | {status.context for status in statuses})
        return tuple(self._worst_of(name, sha, runs, statuses) for name in names)

    def _worst_of(self, name: str, sha: str, runs: list[CheckRun], statuses: list[Status]) -> Check:
        """Jobs of several workflows may share a name. One that a newer cancelled does not count."""
        named = sorted((it for it in runs if it.name == name), key=lambda it: it.id)
        latest = {it.check_suite and it.check_suite.id: it for it in named}
        jobs = [[it] for it in latest.values() if it is named[-1] or it.conclusion != "cancelled"]
        checks = (
            self._judge(Requirement(context=name), sha, job, statuses) for job in jobs or [[]]
        )
        return min(checks, key=lambda check: _WORST_FIRST.index(check.state))

    def _runs(self, sha: str) -> list[CheckRun]:
        path = f"{self.path}/commits/{sha}/check-runs"
        return list(self.client.each(CheckRun, path, under="check_runs", filter="latest"))

    def _statuses(self, sha: str) -> list[Status]:
        """Newest first."""
        return list(self.client.each(Status, f"{self.path}/commits/{sha}/statuses"))

    def _judge(
        self, required: Requirement, sha: str, runs: list[CheckRun], statuses: list[Status]
    ) -> Check:
        """Where a check run and a status share the name, GitHub wants both to pass."""
        name, app_id, reported = required.context, required.app_id, []
        attempts = [it for it in runs if it.name == name and app_id in (None, it.app and it.app.id)]
        if run := max(attempts, key=lambda each: each.id, default=None):
            state = _state(run.conclusion if run.status == "completed" else None)
            reported.append(Check(name, state, run.html_url or "", f"run:{run.id}"))
        named = (each for each in statuses if each.context == name)
        if status := next((each for each in named if self._is_from(each, app_id)), None):
            url = status.target_url or ""
            reported.append(Check(name, _state(status.state), url, f"status:{sha}"))
        reported.sort(key=lambda check: _WORST_FIRST.index(check.state))
        return reported[0] if reported else Check(name, "pending")

    def _is_from(self, status: Status, app_id: int | None) -> bool:
        if app_id is None:
            return True
        if status.creator is None or status.creator.type != "Bot":
            return False
        slug = status.creator.login.removesuffix("[bot]")
        try:
            return self.client.one(App, f"/apps/{slug}").id == app_id
        except Rejected:
            return True  # A private App hides its id. GitHub still checks it at the merge.

    def log(self, check: Check) -> str:
        kind, _, key = check.id.partition(":")
        if kind == "status":
            said = (each.description for each in self._statuses(key) if each.context == check.name)
            return next(said, None) or ""
        if kind != "run":
            return ""
        run = self.client.one(CheckRun, f"{self.path}/check-runs/{key}")
        return (self._job_log(run) or self._output(run))[-MAX_LOG_CHARACTERS:]

    def _job_log(self, run: CheckRun) -> str:
        """Up to its last error, since what follows is the runner cleaning up."""
        if run.app is None or run.app.slug != "github-actions":
            return ""
        with suppress(Rejected):  # It has expired, or the credential may not read Actions.
            path = f"{self.path}/actions/jobs/{run.id}/logs"
            log = self.client.request("GET", path, keep_end=True).text
            before, marker, after = log.rpartition("##[error]")
            log = before + marker + after.partition("\n")[0] if marker else log
            return _TIMESTAMP.sub("", log[-2 * MAX_LOG_CHARACTERS :])
        return ""

    def _output(self, run: CheckRun) -> str:
        parts = [run.output.title, run.output.summary, run.output.text]
        if run.output.annotations_count:
            notes = self.client.each(Annotation, f"{self.path}/check-runs/{run.id}/annotations")
            parts += [f"{note.path}:{note.start_line}: {note.message or ''}" for note in notes]
        return "\n".join(filter(None, parts))
