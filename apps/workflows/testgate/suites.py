"""Which of an environment's commands a change calls for."""

from dataclasses import dataclass

from apps.projects.declaration import Declaration, Suite
from apps.repos.mirror import Mirror
from apps.workflows.models import Run

WHOLE = "the test command"
"""No suite can have this name."""


@dataclass(frozen=True)
class Selection:
    commands: dict[str, str]
    """By the name of their suite."""
    skipped: list[str]


def suites_of(run: Run) -> list[Suite]:
    return Declaration.model_validate(run.provisions.get("declared", {})).suites


def commands_of(run: Run) -> dict[str, str]:
    return {suite.name: suite.command for suite in suites_of(run)} | {WHOLE: run.test_command}


def select(run: Run, *, base: str, head: str, scoped: bool) -> Selection:
    """Git matches the paths, and answers yes or no. No file's name comes near a command."""
    mirror, suites, commands = Mirror(run.repository), suites_of(run), commands_of(run)
    if not (scoped and suites) or mirror.same_files(base, head):
        return Selection(commands, [])
    wanted = {suite.name for suite in suites if mirror.touches(base, head, within=suite.paths)}
    if mirror.touches(base, head, outside=[path for suite in suites for path in suite.paths]):
        wanted.add(WHOLE)
    return Selection(
        {name: command for name, command in commands.items() if name in wanted},
        skipped=[name for name in commands if name not in wanted],
    )
