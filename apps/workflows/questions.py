"""What a run is asking people, as every face shows it."""

from dataclasses import dataclass

from django.contrib.postgres.expressions import ArraySubquery
from django.db.models import OuterRef

from apps.orgs.access import Person
from apps.projects.access import has_role
from apps.projects.models import Role
from apps.workflows.gates import open_gates
from apps.workflows.models import Gate, Run, Status, Step, Vote


@dataclass(frozen=True)
class Question:
    """An open gate, and who has approved at it so far."""

    run: Run
    gate: Gate
    approvers: list[str]

    @property
    def step(self) -> Step:
        return self.gate.step

    @property
    def missing(self) -> int:
        return self.gate.quorum - len(self.approvers)

    def is_open_to(self, person: Person) -> bool:
        """Someone who has approved can still reject."""
        is_paused = self.run.status == Status.PAUSED
        return not is_paused and has_role(person, self.run.project_id, Role(self.gate.role))

    def waits_for(self, person: Person) -> bool:
        return person.user.username not in self.approvers and self.is_open_to(person)


def questions_of(run: Run) -> list[Question]:
    """Oldest first, in one query. A run that is running has none, and takes no query."""
    if run.status == Status.RUNNING or run.ended_at:
        return []
    names = Vote.objects.filter(gate=OuterRef("id")).values("member__user__username")
    gates = open_gates(run).annotate(names=ArraySubquery(names))
    return [Question(run, gate, gate.names) for gate in gates]
