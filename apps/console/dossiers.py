"""All that a person weighs before they sign a run off."""

from dataclasses import dataclass
from functools import cached_property

from django.db.models import Count

from apps.collab.models import CollaborationSession
from apps.collab.selectors import pods_of
from apps.console.diffs import Change, change_in
from apps.core.text import digest
from apps.profiles.models import WorkType
from apps.sessions.models import Session
from apps.swarm.models import Agent
from apps.swarm.selectors import swarm_of
from apps.workflows.briefing import latest_summary
from apps.workflows.drift import drift_in_words
from apps.workflows.models import Run, Step
from apps.workflows.rewinding import way_so_far
from apps.workflows.selectors import Stage, diff_of, stages_of
from apps.workflows.testgate.flags import flags_of
from apps.workflows.testgate.wording import (
    IN_A_LIST,
    flags_in_words,
    flakes_in_words,
    scope_in_words,
)

_TESTS = ("repo.test", "ci")


@dataclass
class Dossier:
    run: Run

    @cached_property
    def stages(self) -> list[Stage]:
        return [each for each in stages_of(self.run) if each.step.kind not in ("trigger", "loop")]

    @cached_property
    def agents(self) -> list[Agent]:
        return list(swarm_of(self.run.budget_id))

    @cached_property
    def pods(self) -> list[CollaborationSession]:
        return list(pods_of(self.run.budget_id))

    @cached_property
    def change(self) -> Change:
        return change_in(diff_of(self.run))

    @property
    def _ended_steps(self) -> list[Step]:
        return [stage.step for stage in self.stages if stage.step.ended_at]

    @property
    def plan(self) -> str:
        return latest_summary(self._ended_steps, WorkType.RESEARCH)

    @property
    def account(self) -> str:
        return latest_summary(self._ended_steps, WorkType.DEVELOPMENT)

    @property
    def test(self) -> Step | None:
        return next((s for s in reversed(self._ended_steps) if s.kind in _TESTS), None)

    @property
    def test_notes(self) -> list[str]:
        if (step := self.test) is None:
            return []
        flakes = flakes_in_words(self._ended_steps, step.output.get("head_sha", ""), IN_A_LIST)
        return [*filter(None, [step.reason]), *scope_in_words(step), *flakes]

    @cached_property
    def flags(self) -> list[str]:
        return flags_in_words(flags_of(self.run), IN_A_LIST)

    @cached_property
    def drift(self) -> list[str]:
        return drift_in_words(self._ended_steps, self.run.tip)

    @property
    def review(self) -> Step | None:
        steps = reversed(self._ended_steps)
        return next((s for s in steps if s.output.get("work_type") == WorkType.QA), None)

    @property
    def way(self) -> list[str]:
        return way_so_far(self.run)

    @property
    def works_on_code(self) -> bool:
        """A workflow may be all gates and data, with no agent, test or diff to show."""
        return bool(self.run.head_sha) or any(stage.sessions for stage in self.stages)

    @property
    def stalled(self) -> list[Agent]:
        return [agent for agent in self.agents if agent.session and agent.session.needs_attention]

    @property
    def is_unsandboxed(self) -> bool:
        return any(not session.sandboxed for stage in self.stages for session in stage.sessions)

    @property
    def may_change(self) -> bool:
        return not self.run.ended_at or any(not agent.ended_at for agent in self.agents)

    @cached_property
    def version(self) -> str:
        """Changes whenever the run's page would. It is asked for often, so it reads no step."""
        run = self.run
        standing = [run.status, run.waiting_for, run.reason, run.tip, run.budget.cost]
        steps = run.steps.aggregate(
            *map(Count, ["id", "ended_at", "sleeps_until", "gate", "gate__votes"])
        )
        sessions = Session.objects.filter(budget=run.budget_id, depth=0).order_by("state")
        stages = [steps, list(sessions.values_list("state").annotate(Count("id")))]
        screens = [agent.session.screen for agent in self.stalled if agent.session]
        return digest(repr([standing, stages, screens, self.may_change, len(self.pods)]))[:16]
