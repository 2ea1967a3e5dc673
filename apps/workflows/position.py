"""Where a run stands, as whoever holds its lock sees it, and the writes that move it."""

import json
from dataclasses import dataclass, field
from typing import Any, Self
from uuid import UUID

from django.db import connections
from django.db.models import OuterRef, Subquery
from django.utils import timezone

from apps.core.queries import one_or_none
from apps.core.tenancy import current_database
from apps.workflows.lanes import Lane
from apps.workflows.language.graph import Node
from apps.workflows.models import Run, Step

_ALWAYS_READ = ("project", "revision", "repository", "pull_request")

# One statement, and so one transaction and one round trip. They are most of a quick step's cost.
_END_AND_OPEN = """
WITH ended AS (
    UPDATE workflows_step SET outcome = %s, output = %s, ended_at = %s WHERE id = %s
    RETURNING org_id, run_id, number, lane, ended_at
)
INSERT INTO workflows_step (
    id, number, node, kind, org_id, run_id, came_from, lane, created_at,
    outcome, reason, detail, output, errors
)
SELECT %s, %s, %s, %s, *, '', '', '', '{}', 0 FROM ended
"""


def run_lock(run_id: UUID) -> str:
    return f"run:{run_id}"


@dataclass
class Position:
    run: Run
    open: list[Step]
    """Oldest first."""
    last_number: int
    hopped: dict[tuple[str, str], Step] = field(default_factory=dict)
    """By scope and node, the quick steps that have ended since it was loaded."""

    @classmethod
    def load(cls, run_id: UUID) -> Self | None:
        """None once the run has ended."""
        numbers = Step.objects.filter(run=OuterRef("id")).order_by("-number").values("number")
        live = Run.objects.filter(id=run_id, ended_at=None).select_related(*_ALWAYS_READ)
        run: Any = one_or_none(live.annotate(last_number=Subquery(numbers[:1])))
        if run is None:
            return None
        return cls(run, list(run.steps.filter(ended_at=None)), run.last_number)

    @classmethod
    def of(cls, run: Run) -> Self:
        last = run.steps.values_list("number", flat=True).last()
        return cls(run, list(run.steps.filter(ended_at=None)), last or 0)

    def within(self, prefix: str) -> list[Step]:
        return [step for step in self.open if step.lane.startswith(prefix)]

    def _next(self, node: Node, lane: str, came_from: int | None) -> Step:
        self.last_number += 1
        step = Step(
            org_id=self.run.org_id,
            run=self.run,
            number=self.last_number,
            node=node.id,
            kind=node.kind,
            lane=lane,
            came_from=came_from,
        )
        self.open.append(step)
        return step

    def open_step(self, node: Node, lane: str = Lane(), *, came_from: int | None = None) -> Step:
        step = self._next(node, lane, came_from)
        step.save()
        return step

    def hop(self, step: Step, to: Node) -> None:
        """Store the step's outcome and output, and open the next one in its lane."""
        self.open.remove(step)
        self.hopped[Lane(step.lane).scope, step.node] = step
        following = self._next(to, step.lane, step.number)
        step.ended_at = following.created_at = timezone.now()
        ended: list[Any] = [step.outcome, json.dumps(step.output), step.ended_at, step.id]
        with connections[current_database()].cursor() as cursor:
            cursor.execute(_END_AND_OPEN, [*ended, following.id, following.number, to.id, to.kind])
        following._state.adding = False
