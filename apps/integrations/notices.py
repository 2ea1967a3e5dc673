"""What a run asks of people, in the words that Slack, email and trackers share."""

from dataclasses import replace

from django.db.models import Q, QuerySet

from apps.integrations.messages import Message, Tone
from apps.sessions.models import State
from apps.sessions.selectors import sessions_from
from apps.workflows.models import Gate, Run, Status, Step


def steps_that_need_a_person() -> QuerySet[Step]:
    """One with no gate is signed off, and waits for another approval on the forge."""
    waiting = [Status.WAITING, Status.ESCALATED]
    asks = Q(gate__isnull=False, gate__decided_at=None) | Q(kind="pr.merge", run__awaits_forge=True)
    steps = Step.objects.filter(asks, ended_at=None, run__status__in=waiting)
    return steps.select_related("run", "gate")


def titled(message: Message, run: Run) -> Message:
    """For where there is no issue around it to say what it is about."""
    return replace(message, quote=f"{run.title}\n\n{message.quote}")


def request_of(step: Step) -> Message:
    run = step.run
    links = links_of(run, with_preview=step.kind != "escalation")
    match step.kind:
        case "signoff":
            hosted = run.pull_request and run.pull_request.url
            how = "Approve the pull request, or the run" if hosted else "Approve the run"
            ready = f"{step.gate.head_sha[:12]} is ready for sign-off. {how}."
            text = f"{ready}{_terms_of(step.gate)} Cost: {run.budget.cost}."
            return Message(Tone.QUESTION, text, step.gate.standing, links)
        case "approval":
            text = f"Step {step.number} of the run needs approval.{_terms_of(step.gate)}"
            return Message(Tone.QUESTION, text, f"{step.node}: {step.gate.standing}", links)
        case "escalation":
            text = "This needs a person. Your answer sends it on."
            return Message(Tone.QUESTION, text, _cause_of(step), links)
    return Message(Tone.QUESTION, "It is signed off, and needs more.", run.reason, links)


def pause_of(run: Run) -> Message:
    text = "The run is paused. Nothing can be answered until it is resumed."
    return Message(Tone.PROGRESS, text, run.reason, links_of(run))


def links_of(run: Run, *, with_preview: bool = False) -> tuple[tuple[str, str], ...]:
    links = {
        "Run": run.url,
        "Pull request": run.pull_request.url if run.pull_request else "",
        "Preview": run.preview_url if with_preview else "",
    }
    return tuple((label, url) for label, url in links.items() if url)


def _terms_of(gate: Gate) -> str:
    role = f" It takes the {gate.role} role." if gate.role != "member" else ""
    ends = f" It times out at {gate.expires_at:%Y-%m-%d %H:%M %Z}." if gate.expires_at else ""
    return role + ends


def _cause_of(escalation: Step) -> str:
    """An agent that is blocked asks in its summary, of which the reason is only the start."""
    cause = escalation.run.steps.get(number=escalation.came_from or escalation.number - 1)
    session = sessions_from(cause.id).last()
    asked = session and session.state == State.BLOCKED and session.verdict == State.BLOCKED
    return (session.summary if session and asked else "") or escalation.gate.question
