"""Telling a run's tracker where the run has got to."""

from collections.abc import Iterable
from dataclasses import replace

from django.utils import timezone

from apps.core import events
from apps.core.text import digest
from apps.integrations.events import ConnectionHasWork
from apps.integrations.hosted_tracker import move, say
from apps.integrations.messages import Message, Tone
from apps.integrations.models import Issue, Phase
from apps.integrations.notices import links_of, pause_of, request_of, steps_that_need_a_person
from apps.sessions.services import redact
from apps.workflows.models import Gate, Run, Slot, Status, Step

News = dict[str, Message]
"""By topic. A topic is spoken of once in a thread."""

_PHASES = {
    Status.RUNNING: Phase.WORKING,
    Status.WAITING: Phase.REVIEW,
    Status.ESCALATED: Phase.BLOCKED,
    Status.CANCELLED: Phase.STOPPED,
    Status.FAILED: Phase.STOPPED,
}


def ending_of(run: Run) -> Message:
    links = links_of(run)
    match run.status:
        case Status.CANCELLED if run.merge_sha:
            text = f"The run was cancelled too late: it had merged as {run.merge_sha[:12]}."
            return Message(Tone.ERROR, text, run.reason, links)
        case Status.CANCELLED:
            return Message(Tone.RESULT, "The run was cancelled.", run.reason, links)
        case Status.FAILED:
            return Message(Tone.ERROR, "The run failed.", run.reason, links)
    merged = f"Merged as {run.merge_sha[:12]}." if run.merge_sha else "The run succeeded."
    return Message(Tone.RESULT, merged, links=links)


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
    if run.status != Status.PAUSED and issue.reported == _key_of(issue, [_pause(issue, run)]):
        _end_the_pause(issue, run)
    is_held = run.status == Status.RUNNING and run.slot == Slot.WANTED
    news = _held_news(run) if is_held else _news(issue, run)
    if news and (key := _key_of(issue, news)) != issue.reported:
        for topic, message in news.items():
            say(issue, topic, message)
        issue.reported = key
        issue.save(update_fields=["reported"])
    phase = None if is_held else _PHASES.get(Status(run.status))
    if phase and phase != issue.phase:
        move(issue, phase)


def _key_of(issue: Issue, topics: Iterable[str]) -> str:
    return digest(" ".join([issue.thread, *topics]))[:32]


def _pause(issue: Issue, run: Run) -> str:
    return f"{run.id} paused {issue.pauses}"


def _end_the_pause(issue: Issue, run: Run) -> None:
    if not run.ended_at:
        message = Message(Tone.PROGRESS, "The run was resumed.", links=links_of(run))
        say(issue, f"{run.id} resumed {issue.pauses}", message)
    issue.pauses += 1
    issue.save(update_fields=["pauses"])


def _held_news(run: Run) -> News:
    message = Message(Tone.PROGRESS, "The run waits.", redact(run.reason), links_of(run))
    return {f"{run.id} {run.reason}": message} if run.reason else {}


def _news(issue: Issue, run: Run) -> News:
    if run.status == Status.PAUSED:
        return {_pause(issue, run): pause_of(run)}
    if run.ended_at:
        topic = f"{run.id} {run.status} {run.steps.count()}  {run.merge_sha}"
        return _timeout_news(run) | {topic: ending_of(run)}
    asking = steps_that_need_a_person().filter(run=run)
    requests = {f"{_topic_of(step)} {issue.pauses}": _request_on_an_issue(step) for step in asking}
    return _timeout_news(run) | (requests or _work_news(run))


def _topic_of(step: Step) -> str:
    """A request is made again as it comes nearer to being met."""
    progress = step.gate.votes.count() if hasattr(step, "gate") else step.run.reason
    return f"{step.id} {progress}"


def _request_on_an_issue(step: Step) -> Message:
    request = request_of(step)
    if step.kind != "approval":
        return request
    return replace(request, text=f"{request.text} Answer on the run's page: a reply here does not.")


def _timeout_news(run: Run) -> News:
    decided = Gate.objects.filter(step__run=run).exclude(decided_at=None).select_related("step")
    gate = decided.order_by("decided_at").last()
    if gate is None or gate.decision != Gate.Decision.TIMEOUT:
        return {}
    text = f"Step {gate.step.number} of the run timed out before it was approved."
    return {f"{gate.id} timeout": Message(Tone.PROGRESS, text, gate.step.node, links_of(run))}


def _work_news(run: Run) -> News:
    links = links_of(run)
    # No step leads to the one that a person has taken the run back to.
    if again := run.steps.filter(number=run.counted_from, came_from=None).first():
        text = "The run was retried from an earlier step."
        return {f"{again.id} retried": Message(Tone.PROGRESS, text, again.node, links)}
    return {f"{run.id} started": Message(Tone.PROGRESS, "Work has started.", links=links)}
