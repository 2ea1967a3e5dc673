"""Learning as sessions end and people answer. Any of this news may come twice."""

from dataclasses import dataclass
from uuid import UUID

from apps.core import events
from apps.learning import reading, rules
from apps.learning.scenes import Scene, may_write
from apps.memory.code import Tree
from apps.memory.models import Citation, Source
from apps.memory.selectors import settings_of
from apps.memory.services import credit_merge
from apps.orgs.models import Member
from apps.profiles.models import WorkType
from apps.sessions.events import SessionEnded
from apps.sessions.models import Session, State
from apps.sessions.selectors import sessions_from
from apps.workflows.events import RunChanged
from apps.workflows.models import Gate, Run, Vote

_OF_THE_WORK = (State.PASSED, State.FAILED, State.BLOCKED)
_REVIEWS = (WorkType.QA, WorkType.ACCEPTANCE)


@dataclass(frozen=True)
class SessionAwaitsReading(events.Event):
    """An event of its own, so that a model's failure repeats nothing else."""

    session_id: UUID


@events.on(SessionEnded)
def _learn_from_agents(event: SessionEnded) -> None:
    for session in sessions_from(event.origin).filter(state__in=_OF_THE_WORK).exclude(harness=""):
        if not (chosen := settings_of(session.project_id)).is_on:
            return
        is_a_review = session.work_type in _REVIEWS
        if said := rules.from_a_summary(
            session.summary, verdict=session.verdict, is_a_review=is_a_review
        ):
            _keep(said, Source.AGENT, session, Scene.of(session))
        if chosen.profile:
            events.publish(SessionAwaitsReading(session.id))


@events.on(SessionAwaitsReading)
def _have_it_read(event: SessionAwaitsReading) -> None:
    reading.read(Session.objects.get(id=event.session_id))


def _keep(lessons: list[rules.Lesson], source: Source, session: Session, scene: Scene) -> None:
    for observation in (scene.observed(lesson, source) for lesson in lessons):
        if may_write(session, observation):
            scene.keep(observation, occasion=session.id)


@events.on(RunChanged)
def _learn_from_a_run(event: RunChanged) -> None:
    run = Run.objects.select_related("pull_request").get(id=event.run_id)
    if settings_of(run.project_id).is_on:
        _learn_from_people(run)
        _learn_from_the_test_gate(run)
    if run.merge_sha:
        credit_merge(run.id)


def _learn_from_people(run: Run) -> None:
    # An approval's note is its votes' notes over again.
    gates = Gate.objects.filter(step__run=run).exclude(decision=Gate.Decision.APPROVED)
    for gate in gates.exclude(note="").exclude(decided_by=None):
        _hear(gate.note, run=run, gate=gate, author=gate.decided_by, occasion=gate.id)
    for vote in Vote.objects.filter(gate__step__run=run).exclude(note=""):
        _hear(vote.note, run=run, gate=vote.gate, author=vote.member, occasion=vote.id)


def _hear(remark: str, *, run: Run, gate: Gate, author: Member | None, occasion: UUID) -> None:
    if len(lessons := rules.from_a_remark(remark)) <= _times_cited(run, occasion):
        return
    stages = Session.objects.filter(budget_id=run.budget_id, depth=0).exclude(delivered_sha="")
    work = stages.filter(created_at__lt=gate.created_at).order_by("created_at").last()
    tree = Tree(run.repository, gate.head_sha or run.tip)
    base = work.context.checkout["base"] if work else run.base_sha
    scene = Scene(tree, base, run, work.id if work else None)
    for lesson in lessons:
        scene.keep(scene.observed(lesson, Source.PERSON, author), occasion=occasion)


def _learn_from_the_test_gate(run: Run) -> None:
    """From its step, which knows a test that the change broke from a flaky or a broken one."""
    failed = run.steps.filter(kind="repo.test", outcome="failed")
    for found in failed.values_list("output", flat=True):
        if found.get("new_failures") and not _times_cited(run, found["session"]):
            scene = Scene.of(session := Session.objects.get(id=found["session"]))
            lessons = rules.from_a_failed_test(scene.changed, found["new_failures"])
            _keep(lessons, Source.RULE, session, scene)


def _times_cited(run: Run, occasion: UUID) -> int:
    return Citation.objects.filter(run_id=run.id, occasion=occasion).count()
