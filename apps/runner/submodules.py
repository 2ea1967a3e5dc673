"""Submodules. Their commits are in other repositories, so none is fetched and none is delivered."""

import json
import os
from contextlib import suppress
from typing import Any

from apps.core.text import few_of, one_line
from apps.runner import process
from apps.runner.clock import AwakeClock
from apps.runner.protocol import Job
from apps.runner.sandbox import Surroundings
from apps.runner.worktree import NEVER_DELIVERED, Undeliverable

_NOTES = ".submodules.json"
_SURVEY_SECONDS = 600
_MAX_SURVEY_CHARACTERS = 1_000_000
_REFUSAL = (
    "A change inside a submodule cannot be delivered. Make it in the submodule's own repository, "
    "and remove what a build left there."
)


class Submodules:
    def __init__(self, job: Job, sandbox: Surroundings, clock: AwakeClock) -> None:
        self.paths: list[str] = []
        self._empty: list[str] = []
        self._develops = job.brief.work_type == "development" or bool(job.commit_message)
        self._sandbox = sandbox
        self._clock = clock

    def take_stock(self, *, are_checked_in: bool) -> None:
        """After set-up, which may have filled them. Most trees have none, and are spared this."""
        if are_checked_in or self._are_declared():
            found = self._survey("note" if self._develops else "look")
            self.paths, self._empty = list(found), [path for path in found if found[path]]

    @property
    def what_is_missing(self) -> str:
        advice = "Fetch them in set-up, or check them out on the host and start a new run."
        return f"These submodules are empty: {few_of(self._empty)}. {advice}" if self._empty else ""

    @property
    def what_is_fixed(self) -> str:
        said = f"No change inside these submodules can be delivered: {few_of(self.paths)}."
        return said if self.paths and self._develops else ""

    def refusals(self) -> dict[str, str]:
        if not (self._develops and (self.paths or self._are_declared())):
            return {}
        return dict.fromkeys(self._survey("compare"), _REFUSAL)

    def _are_declared(self) -> bool:
        return os.path.lexists(self._sandbox.layout.tree / ".gitmodules")

    def _survey(self, mode: str) -> Any:
        sandbox, said = self._sandbox, process.Tail(_MAX_SURVEY_CHARACTERS)
        argv = [*sandbox.script("submodule_survey.py"), mode, str(sandbox.outbox / _NOTES)]
        deadline = self._clock.now() + _SURVEY_SECONDS
        code = process.run(
            sandbox.command([*argv, *NEVER_DELIVERED], {}, with_services=False),
            on_output=said.add,
            should_stop=lambda: self._clock.now() > deadline,
        )
        last_line = said.text.strip().rpartition("\n")[2]
        if code == 0:
            with suppress(ValueError):
                return json.loads(last_line)
        raise Undeliverable(f"The submodules could not be read: {one_line(last_line, 300)}")
