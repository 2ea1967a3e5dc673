"""Reading pull requests from their forge, and giving each review its effect, once."""

from contextlib import suppress
from uuid import uuid5

from django.db.models import QuerySet
from django.utils import timezone

from apps.audit import services as audit
from apps.core import events
from apps.core.errors import Refusal
from apps.core.locks import lock
from apps.core.text import clip, storable
from apps.core.unit import unit, unit_of_work
from apps.integrations.contract import ForgeAdapter, services
from apps.integrations.events import ConnectionHasWork
from apps.integrations.http import Rejected
from apps.integrations.messages import Message, Tone
from apps.integrations.models import Connection, Delivery, Pull, Receipt, Remote, standing_shape
from apps.integrations.readings import Subject
from apps.integrations.reports import ending_of
from apps.integrations.selectors import person_behind
from apps.orgs.access import Person
from apps.projects.access import has_role
from apps.projects.models import Role
from apps.repos.contract import Review, Standing
from apps.repos.services import adopt_merge
from apps.workflows.events import RunChanged
from apps.workflows.gates import MAX_NOTE_CHARACTERS, role_that_signed
from apps.workflows.models import Run, Status
from apps.workflows.outside import follow_pull_request
from apps.workflows.questions import Question, questions_of
from apps.workflows.services import approve_run, reject_run

Reviews = list[tuple[Review, Person]]

_ASKING = (Status.WAITING, Status.ESCALATED)
_UNCLEAR = Message(
    Tone.QUESTION,
    "An approval here came so close to a push that we cannot tell which commit it is for. "
    "Take it back and approve again.",
)


def adapter_of(remote: Remote) -> ForgeAdapter:
    make = services[remote.connection.service].forge
    assert make is not None
    return make(remote)


def followed(connection: Connection) -> QuerySet[Pull]:
    pulls = Pull.objects.filter(remote__connection=connection, is_open=True)
    return pulls.select_related("remote__connection", "remote__repository")


def run_of(pull: Pull) -> Run | None:
    return Run.objects.filter(repository=pull.remote.repository_id, branch=pull.branch).first()


def pulls_of(run: Run) -> QuerySet[Pull]:
    return Pull.objects.filter(remote__repository=run.repository_id, branch=run.branch)


def follow_again(run: Run) -> None:
    pulls_of(run).update(is_open=True, is_stale=True, read_at=None)


def refresh(pull: Pull, *, every_check: bool = False) -> Standing:
    """Ask the forge, and keep its answer. If that is news, the run is told.

    Once an answer has listed every check, so does each later one.
    """
    with lock(f"pull:{pull.id}"):  # Or an older answer could be stored over a newer.
        row = Pull.objects.filter(id=pull.id)
        every_check = every_check or row.filter(last_standing__contains={"reported": []}).exists()
        standing = adapter_of(pull.remote).read(pull.number, every_check=every_check)
        kept = _storable(standing_shape.dump_python(standing, mode="json"))
        with unit():
            if row.exclude(last_standing=kept).update(last_standing=kept):
                follow_soon(row, pull.remote.connection)
            row.update(read_at=timezone.now(), is_stale=False)
    pull.last_standing = kept
    return pull.standing


def _storable(value: object) -> object:
    match value:
        case str():
            return clip(storable(value), MAX_NOTE_CHARACTERS)
        case list():
            return [_storable(each) for each in value]
        case dict():
            return {name: _storable(each) for name, each in value.items()}
    return value


@unit_of_work
def follow_soon(rows: QuerySet[Pull], connection: Connection) -> None:
    if rows.update(report_due_at=timezone.now()):
        events.publish(ConnectionHasWork(connection.id))


@unit_of_work
def reread_soon(rows: QuerySet[Pull], connection: Connection) -> None:
    if rows.update(is_stale=True):
        events.publish(ConnectionHasWork(connection.id))


def reread_next(connection: Connection) -> bool:
    """Returns whether one was due."""
    if (pull := followed(connection).filter(is_stale=True).order_by("read_at").first()) is None:
        return False
    row = Pull.objects.filter(id=pull.id)
    row.update(is_stale=False)
    row.exclude(read_at=None).update(read_at=timezone.now())  # If it fails, the others go first.
    refresh(pull)
    return True


def look_at(subject: Subject, delivery: Delivery) -> str:
    """Returns what came of it, for the delivery log."""
    ours = followed(delivery.connection)
    ours = ours.filter(remote__key__iexact=subject.place) if subject.place else ours
    if subject.kind == "commit":
        ours = ours.filter(last_standing__head_sha=subject.id)
    else:
        ours = ours.filter(number=subject.id if subject.id.isdecimal() else 0)
    outcomes = []
    for pull in ours:
        refresh(pull)
        delivery.run = run_of(pull)
        outcomes.append(f"{pull} was read again. {follow(pull)}".strip())
    return " ".join(outcomes) or "No run is waiting on it."


def follow(pull: Pull) -> str:
    """Bring the run in line with its pull request, and the other way round once it has ended."""
    if (run := run_of(pull)) is None or not pull.last_standing:
        return ""
    outcome = _hear_reviews(pull, run) if run.status in _ASKING else ""
    follow_pull_request(run.id)
    run.refresh_from_db()
    if run.ended_at:
        _let_go(pull, run)
    return outcome


def unheard(pull: Pull) -> Reviews:
    """The reviews that have had no effect yet, by members who may sign off."""
    connection, project_id = pull.remote.connection, pull.remote.repository.project_id
    heard = set(_receipts(pull).values_list("key", flat=True))
    new = (each for each in pull.standing.reviews if each.id not in heard)
    authored = ((review, person_behind(connection, review.account_id)) for review in new)
    return [
        (review, who) for review, who in authored if who and has_role(who, project_id, Role.MEMBER)
    ]


def _receipts(pull: Pull) -> QuerySet[Receipt]:
    return Receipt.objects.filter(connection=pull.remote.connection, subject=f"pull:{pull.id}")


def _hear_reviews(pull: Pull, run: Run) -> str:
    """A review is about the code, so it answers a sign-off and no other gate."""
    standing = pull.standing
    signoffs = [each for each in questions_of(run) if each.step.kind == "signoff"]
    is_wanted = signoffs or run.awaits_forge
    if not is_wanted or standing.state != "open" or standing.head_sha != run.head_sha:
        return ""

    def may_answer(who: Person) -> bool:
        if signoffs:
            return any(each.is_open_to(who) for each in signoffs)
        return has_role(who, run.project_id, role_that_signed(run))

    reviews = [(review, who) for review, who in unheard(pull) if may_answer(who)]
    objections = [(review, who) for review, who in reviews if not review.approves]
    approvals = [each for each in reviews if each[0].head_sha == run.head_sha]
    try:
        if objections:
            return _send_back(pull, run, signoffs, objections, spent=reviews)
        if approvals:
            return _sign_off(pull, signoffs, approvals)
    except Refusal as refusal:  # Someone answered the gate in the meantime.
        return refusal.message
    return _explain_no_signoff(pull, signoffs[0], reviews) if signoffs else ""


def _explain_no_signoff(pull: Pull, signoff: Question, reviews: Reviews) -> str:
    for review in (each for each, _ in reviews if not each.head_sha):
        adapter_of(pull.remote).post(pull.number, key=uuid5(pull.id, review.id), message=_UNCLEAR)
    if signoff.approvers:
        return f"The sign-off has {len(signoff.approvers)} of {signoff.gate.quorum} approvals."
    names = ", ".join(each.handle for each in pull.standing.reviews if each.approves)
    wanted = f"a mapped {signoff.gate.role}'s approval of the head"
    return names and f"No sign-off: it takes {wanted}, unlike {names}'s."


@unit_of_work
def _send_back(
    pull: Pull, run: Run, signoffs: list[Question], objections: Reviews, *, spent: Reviews
) -> str:
    said = (f"{review.handle}: {review.text or 'Changes requested.'}" for review, _ in objections)
    reason = clip("\n\n".join(said), MAX_NOTE_CHARACTERS - 100)
    review, person = objections[0]
    # If the run has moved on, a request that named no step could reject an approval.
    merges = run.steps.filter(kind="pr.merge")
    step = next((each.step for each in signoffs if each.is_open_to(person)), None)
    step = step or merges.latest("number")
    reject_run(actor=person, run_id=run.id, reason=reason, step=str(step.id))
    return _note(pull, spent, f"{review.handle} sent the work back.")


@unit_of_work
def _sign_off(pull: Pull, signoffs: list[Question], approvals: Reviews) -> str:
    """All are spent, so that none can answer a later gate, after a person has said no."""
    outcomes = []
    for signoff in signoffs:
        new = {who.user.pk: (review, who) for review, who in approvals if signoff.waits_for(who)}
        for review, who in list(new.values())[: signoff.missing]:
            step = str(signoff.step.id)
            approve_run(actor=who, run_id=signoff.run.id, commit=review.head_sha, step=step)
            outcomes.append(f"{review.handle} signed off {review.head_sha[:12]}.")
    return _note(pull, approvals, " ".join(outcomes) or "It was signed off before.")


def _note(pull: Pull, reviews: Reviews, outcome: str) -> str:
    connection = pull.remote.connection
    for review, person in reviews:
        Receipt.objects.create(
            connection=connection, subject=f"pull:{pull.id}", key=review.id, outcome=outcome
        )
        audit.append(
            person,
            "review.heard",
            connection=connection.id,
            number=pull.number,
            review=review.id,
            approves=review.approves,
            head_sha=review.head_sha,
        )
    return outcome


def _let_go(pull: Pull, run: Run) -> None:
    if run.status != Status.SUCCEEDED and not run.merge_sha:
        with suppress(Rejected):  # As when it is locked, or its repository is gone.
            _give_up(pull, run)
    Pull.objects.filter(id=pull.id).update(is_open=False)
    if Run.objects.filter(id=run.id, ended_at=None).exists():  # It was reopened meanwhile.
        follow_again(run)


def _give_up(pull: Pull, run: Run) -> None:
    """A queue may have merged it just as the run was cancelled, and the chain must say so."""
    adapter = adapter_of(pull.remote)
    if pull.standing.state == "open" and pull.standing.has_queue:
        adapter.withdraw(pull.number)
    standing = refresh(pull)
    if standing.state == "open":
        key = uuid5(run.id, str(run.ended_at))  # A run that is reopened can end again.
        adapter.post(pull.number, key=key, message=ending_of(run))
    elif (
        standing.state == "merged"
        and run.pull_request
        and not standing.strays_from(run.base_branch)
    ):
        with unit():
            adopt_merge(run.pull_request, standing, run_id=run.id, signed_sha=run.approved_sha)
            events.publish(RunChanged(run.id))
