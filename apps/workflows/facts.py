"""What this package tells its watchers."""

from dataclasses import dataclass

from apps.workflows.models import Run, Step


@dataclass(frozen=True)
class StepClosed:
    step: Step


@dataclass(frozen=True)
class RunClosed:
    run: Run
