"""What people and agents are told of a change's drift. It is read from the step that found it."""

from collections.abc import Iterable

from apps.codeintel.drift import Drift
from apps.workflows.models import Step

IN_A_QUESTION = 3


def drift_in_words(steps: Iterable[Step], commit: str, limit: int | None = None) -> list[str]:
    reports = [s.output for s in steps if s.kind == "repo.drift" and s.outcome == "reported"]
    if not reports:
        return []
    last = reports[-1]
    cycles, upward = last["cycles"], last["against_the_grain"]
    lines = Drift(cycles[:limit], upward[:limit], last["incomplete"]).in_words()
    if more := len(cycles + upward) - len(cycles[:limit] + upward[:limit]):
        lines.append(f"The run's page has {more} more of these.")
    if lines and last["head_sha"] != commit:
        lines.append(f"That was at {last['head_sha'][:8]}, and the branch has moved since.")
    return lines
