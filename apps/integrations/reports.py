"""Telling a run's tracker where the run has got to."""

from django.utils import timezone

from apps.core import events
from apps.core.text import digest
from apps.integrations.events import ConnectionHasWork
from apps.integrations.hosted_tracker import move, say
from apps.integrations.messages import Message, Tone
from apps.integrations.models import Issue, Phase
from apps.sessions.models import State
from apps.sessions.selectors import sessions_from
from apps.sessions.services import redact
from apps.workflows.models import Run, Slot, Status

_PHASES = {
    Status.RUNNING: Phase.WORKING,
    Status.WAITING: Phase.REVIEW,
    Status.ESCALATED: Phase.BLOCKED,
    Status.CANCELLED: Phase.STOPPED,
    Status.FAILED: Phase.STOPPED,
}


def message_for(run: Run) -> Message | None:
    """What a run needs of people, or how it ended. None while it is at work."""
    links = _links_of(run)
    match run.status:
        case Status.WAITING if run.awaits_forge:
            return Message(Tone.QUESTION, "It is signed off, and needs more.", run.reason, links)
        case Status.WAITING:
            hosted = run.pull_request and run.pull_request.url
            how = "Approve the pull request, or the run" if hosted else "Approve the run"
            text = f"{run.tip[:12]} is ready for sign-off. {how}. Cost: {run.budget.cost}."
            return Message(Tone.QUESTION, text, run.reason, links)
        case Status.ESCALATED:
            text = "This needs a person. Your answer sends it on."
            return Message(Tone.QUESTION, text, _question_of(run), links)
        case Status.CANCELLED if run.merge_sha:
            text = f"The run was cancelled too late: it had merged as {run.merge_sha[:12]}."
            return Message(Tone.ERROR, text, run.reason, links)
        case Status.CANCELLED:
            return Message(Tone.RESULT, "The run was cancelled.", run.reason, links)
        case Status.FAILED:
            return Message(Tone.ERROR, "The run failed.", run.reason, links)
        case Status.SUCCEEDED:
            merged = f"Merged as {run.merge_sha[:12]}." if run.merge_sha else "The run succeeded."
            return Message(Tone.RESULT, merged, links=links)
    return None


def _links_of(run: Run) -> tuple[tuple[str, str], ...]:
    links = {
        "Run": run.url,
        "Pull request": run.pull_request.url if run.pull_request else "",
        "Preview": run.preview_url if run.status == Status.WAITING else "",
    }
    return tuple((label, url) for label, url in links.items() if url)


def _question_of(run: Run) -> str:
    """An agent that is blocked asks in its summary, of which the reason is only the start."""
    cause = run.steps.exclude(ended_at=None).last()
    session = sessions_from(cause.id).last() if cause else None
    asked = session and session.state == State.BLOCKED and session.verdict == State.BLOCKED
    return (session.summary if session and asked else "") or run.reason


def report_soon(issue: Issue) -> None:
    Issue.objects.filter(id=issue.id).update(report_due_at=timezone.now())
    events.publish(ConnectionHasWork(issue.connection_id))


def report(issue: Issue) -> None:
    """Say and show where the issue's latest run is now, whatever was missed on the way."""
    run = Run.objects.filter(ticket__issue=issue).order_by("created_at").last()
    if run is None:
        return
    is_going_well = run.status in (Status.RUNNING, Status.SUCCEEDED)
    if is_going_well and run.steps.filter(kind="ticket.close").exists():
        return  # That step has the last word.
    is_held = run.slot == Slot.WANTED
    topic, message = _held_news(run) if is_held else _news(run)
    if message and (key := digest(f"{issue.thread} {topic}")[:32]) != issue.reported:
        say(issue, topic, message)
        issue.reported = key
        issue.save(update_fields=["reported"])
    phase = None if is_held else _PHASES.get(Status(run.status))
    if phase and phase != issue.phase:
        move(issue, phase)


def _held_news(run: Run) -> tuple[str, Message | None]:
    message = Message(Tone.PROGRESS, "The run waits.", redact(run.reason), _links_of(run))
    return f"{run.id} {run.reason}", message if run.reason else None


def _news(run: Run) -> tuple[str, Message]:
    if message := message_for(run):
        wanted = run.reason if run.awaits_forge else ""
        return f"{run.id} {run.status} {run.steps.count()} {wanted} {run.merge_sha}", message
    return f"{run.id} started", Message(Tone.PROGRESS, "Work has started.", links=_links_of(run))
