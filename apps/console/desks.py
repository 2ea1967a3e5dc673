"""What one person has before them on a run's page: the question, and the commit it is about."""

from dataclasses import dataclass
from functools import cached_property

from apps.orgs.access import Person
from apps.projects.access import has_role
from apps.projects.models import Role
from apps.workflows.models import Run, Step
from apps.workflows.questions import Question, questions_of


@dataclass
class Desk:
    """A page that has offered a commit or a step keeps to it, until the person moves on."""

    run: Run
    person: Person
    offered_commit: str
    offered_step: str

    @cached_property
    def may_decide(self) -> bool:
        return has_role(self.person, self.run.project_id, Role.MEMBER)

    @cached_property
    def questions(self) -> list[Question]:
        return questions_of(self.run)

    @property
    def spelled_out(self) -> list[Question]:
        """Of a lone sign-off with no terms, the buttons say all that there is to say."""
        if len(self.questions) == 1 and self.run.head_sha:
            gate = self.questions[0].gate
            has_terms = gate.quorum > 1 or gate.role != Role.MEMBER or gate.expires_at
            if gate.step.kind == "signoff" and not (gate.question or has_terms):
                return []
        return self.questions

    @cached_property
    def mine(self) -> list[Question]:
        """Those that I have approved come last."""
        mine = [each for each in self.questions if each.is_open_to(self.person)]
        return sorted(mine, key=self._is_approved)

    @cached_property
    def question(self) -> Question | None:
        """The one that the buttons answer."""
        fits = (each for each in self.mine if self.offered_step in ("", str(each.step.number)))
        return next(fits, None)

    @cached_property
    def merge(self) -> Step | None:
        """While the forge wants another approval, changes can still be requested here."""
        if not (self.run.awaits_forge and self.may_decide) or self.mine:
            return None
        return self.run.steps.filter(ended_at=None, kind="pr.merge").first()

    @property
    def has_approved(self) -> bool:
        return self.question is not None and self._is_approved(self.question)

    @property
    def has_another_question(self) -> bool:
        return bool(self.mine) and self.question is None

    @property
    def step(self) -> str:
        if self.question:
            return str(self.question.step.number)
        return self.offered_step if self.mine else ""

    @property
    def commit(self) -> str:
        is_a_signoff = any(each.step.kind == "signoff" for each in self.questions)
        return self.offered_commit or (self.run.tip if is_a_signoff else "")

    @property
    def has_changed(self) -> bool:
        return self.commit not in ("", self.run.tip)

    def _is_approved(self, question: Question) -> bool:
        return self.person.user.username in question.approvers
