"""Where a lesson was learnt: which session and run, and on which change."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Self
from uuid import UUID

from apps.learning.rules import Lesson
from apps.memory import services as memory
from apps.memory.code import Tree, cited_in
from apps.memory.models import Observation, Source
from apps.orgs.models import Member
from apps.policy.judge import judge
from apps.policy.selectors import policy_in_force
from apps.repos.git import GitError
from apps.repos.mirror import Mirror
from apps.sessions.models import Session
from apps.sessions.remembering import call_for
from apps.sessions.selectors import caller_of
from apps.workflows.models import Run

_MAX_CHANGED = 200


@dataclass
class Scene:
    tree: Tree
    base: str
    run: Run | None
    session_id: UUID | None

    @classmethod
    def of(cls, session: Session) -> Self:
        checkout = session.context.checkout
        tree = Tree(session.repository, session.delivered_sha or checkout["commit"])
        run = Run.objects.filter(budget_id=session.budget_id).first()
        return cls(tree, checkout["base"], run, session.id)

    @cached_property
    def changed(self) -> list[str]:
        with suppress(GitError):
            mirror, head = Mirror(self.tree.repository), self.tree.commit
            return [each.path for each in mirror.changed_files(self.base, head, limit=_MAX_CHANGED)]
        return []

    def observed(self, lesson: Lesson, source: Source, author: Member | None = None) -> Observation:
        """This calls git. If that fails, the observation cites no code."""
        observation = Observation(
            project_id=self.tree.repository.project_id,
            repository=self.tree.repository,
            kind=lesson.kind,
            text=lesson.text,
            source=source,
            author=author,
            about=self.run.title if self.run else "",
            run_id=self.run.id if self.run else None,
            is_unmerged=True,
        )
        with suppress(GitError):
            cited = cited_in(lesson.text, self.tree, at_hand=self.changed)
            observation.paths, observation.entities = cited
        return observation

    def keep(self, observation: Observation, *, occasion: UUID) -> Observation | None:
        run_id = self.run.id if self.run else None
        kept = memory.learn(observation, memory.Occasion(occasion, self.session_id, run_id))
        # Asked only now, so that a merge which came meanwhile is not missed.
        if run_id and Run.objects.filter(id=run_id, pull_request__merge_sha__gt="").exists():
            memory.credit_merge(run_id)
        return kept


def may_write(session: Session, observation: Observation) -> bool:
    call, policy = call_for("memory.write", observation), policy_in_force(session.project_id)
    return judge(caller_of(session.id), call, policy=policy, during_setup=False).allowed
