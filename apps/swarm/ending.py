"""How an agent ends: its work is tested and handed on, and nothing beneath it goes on running."""

from dataclasses import replace
from typing import Any
from uuid import UUID

from django.db.models import F, QuerySet
from django.utils import timezone

from apps.audit import services as audit
from apps.core import events
from apps.core.actors import SYSTEM, Actor
from apps.core.errors import Forbidden, Refusal
from apps.core.queries import one_or_none
from apps.core.text import clip, one_line
from apps.core.unit import unit, unit_of_work
from apps.core.wakeups import wake
from apps.orgs.selectors import secret_values
from apps.repos.mirror import Mirror
from apps.runner.redaction import Redactor
from apps.sessions.dispatch import dispatch_check, place_of
from apps.sessions.ending import stop_session
from apps.sessions.events import SessionEnded
from apps.sessions.models import CUT_SHORT, Session, State
from apps.sessions.selectors import sessions_from
from apps.sessions.services import redact
from apps.swarm import delivery, mailbox, selectors
from apps.swarm.callers import Caller
from apps.swarm.models import Agent, Message, Task

_TEST_SECONDS = 1800
_MAX_CRASHES = 3
_SHOWN_TEST_OUTPUT = 4000
_TASK_STATES: dict[str, Task.State] = {
    State.PASSED: Task.State.COMPLETED,
    State.CANCELLED: Task.State.CANCELED,
}


def own_child(actor: Caller, reference: str, *, to: str) -> Agent:
    child = selectors.agent_named(reference, seen_by=actor.agent)
    if child.parent_id != actor.agent.id:
        raise Forbidden(
            "not_your_child", f"Only its parent can {to} {child}. Send it a message instead."
        )
    return child


@unit_of_work
def cancel_child(*, actor: Caller, child: str, reason: str = "") -> list[Agent]:
    """Stop a child and all beneath it. What they have done is still delivered."""
    mailbox.lock_agents(actor.agent.project_id)
    agent = own_child(actor, child, to="cancel")
    why = f"Cancelled by {actor.agent}. {one_line(redact(reason))}".strip()
    stopped = _cancel(selectors.agents().filter(id=agent.id), why)
    if stopped:
        audit.append(actor, "agent.cancelled", agent=agent.id)
    return stopped + _cancel(selectors.descendants_of(agent), why)


@unit_of_work
def cancel_task(*, actor: Caller, task_id: UUID) -> None:
    """Withdraw what the caller asked. A child's task ends once the child has stopped."""
    mailbox.lock_agents(actor.agent.project_id)
    task = selectors.task_of(actor.agent, task_id)
    if task.asker_id != actor.agent.id:
        raise Forbidden("not_your_task", f"That task is for {task.asker} to cancel.")
    if not task.is_open:
        raise Refusal("task_ended", f"That task is already {task.state}.")
    if task.is_an_assignment:
        cancel_child(actor=actor, child=str(task.doer_id))
    else:
        _withdraw(task, "It is no longer wanted.", actor=actor)


def _withdraw(task: Task, why: str, *, actor: Actor = SYSTEM) -> None:
    mailbox.end_task(task, Task.State.CANCELED, result=why, actor=actor, withdrawn=True)


def _cancel(agents: QuerySet[Agent], reason: str) -> list[Agent]:
    live = list(agents.select_related(None).filter(ended_at=None, cancelled_because=""))
    if not live:
        return []
    ids = [agent.id for agent in live]
    Agent.objects.filter(id__in=ids).update(cancelled_because=reason)
    for session in sessions_from(*ids).filter(ended_at=None):
        stop_session(session.id, stop_as=State.CANCELLED, reason=reason)
    return live


@events.on(SessionEnded)
def _settle_on_news(event: SessionEnded) -> None:
    if (agent := one_or_none(Agent.objects.filter(id=event.origin, ended_at=None))) is None:
        return
    _cancel_orphans(agent)
    if agent.parent_id and agent.session and agent.session.ended_at:
        _settle_child(agent.id, agent.project_id, *_fit_delivery(agent, agent.session))


def _cancel_orphans(agent: Agent) -> None:
    """A session that replaces a crashed one knows nothing of that one's children."""
    orphans = agent.children.filter(ended_at=None, session__parent__ended_at__isnull=False)
    if orphans.exists():
        with unit():
            mailbox.lock_agents(agent.project_id)
            ids = list(orphans.values_list("id", flat=True))
            beneath = selectors.descendants_of(agent).filter(ancestors__overlap=ids)
            _cancel(selectors.agents().filter(id__in=ids) | beneath, f"{agent} has ended.")


def _fit_delivery(child: Agent, work: Session) -> tuple[str, str]:
    """The commit that the session delivered, or why it is dropped."""
    mirror, start = Mirror(work.repository), work.context.checkout["commit"]
    if not work.delivered_sha:
        return "", ""
    if mirror.same_files(work.delivered_sha, start):  # It answers for any work that it built on.
        return start if child.budget.agents.filter(commit=start).exists() else "", ""
    if mirror.adds_text(start, work.delivered_sha, Redactor(secret_values()).pattern):
        return "", "The change holds a secret, so it was dropped."
    return work.delivered_sha, ""


@unit_of_work
def _settle_child(agent_id: UUID, project_id: UUID, commit: str, objection: str) -> None:
    mailbox.lock_agents(project_id)
    if (child := selectors.agents().filter(id=agent_id, ended_at=None).first()) is None:
        return
    work, *checks = sessions_from(child.id)
    if checks and not checks[-1].ended_at:
        return
    is_tested = checks and (checks[-1].state not in CUT_SHORT or len(checks) > _MAX_CRASHES)
    child.commit, outcome, reason, result = commit, work.state, work.reason, work.summary
    if child.cancelled_because:
        outcome, reason = State.CANCELLED, child.cancelled_because
    elif objection:
        outcome, reason = State.FAILED, objection
    elif is_tested:
        child.tests = checks[-1].state
        if child.tests != State.PASSED:
            outcome, reason = State.FAILED, checks[-1].reason
            result += f"\n\nThe tests printed:\n{clip(checks[-1].output, _SHOWN_TEST_OUTPUT)}"
    elif commit and child.must_pass_tests and outcome == State.PASSED:
        _test(child, work)
        return
    if outcome == State.PASSED and child.hands_to and commit:
        reason = _hand_on(child, child.hands_to, result)
    _retire(child, outcome, reason, result.strip())


def _test(child: Agent, work: Session) -> None:
    place = place_of(work)
    checkout = replace(place.checkout, commit=child.commit)
    place = replace(place, checkout=checkout, setup_must_pass=True, timeout_seconds=_TEST_SECONDS)
    dispatch_check(place=place, command=child.test_command)


def _hand_on(child: Agent, recipient: Agent, summary: str) -> str:
    """The answer goes to the child's parent, who is still there. Returns why not, if it cannot."""
    if recipient.ended_at:
        return f"{recipient} had ended, and was not handed the branch."
    assert child.parent is not None
    if recipient.id != child.parent_id:
        message = Message(kind=Message.Kind.HANDOFF, sender=child, facts=_facts_of(child))
        message.task = mailbox.open_task(asker=child.parent, doer=recipient)
        message.text = mailbox.fitted(summary)
        mailbox.deposit(message, to=recipient, actor=SYSTEM)
    return ""


def _facts_of(agent: Agent) -> dict[str, Any]:
    work = {"branch": agent.branch, "commit": agent.commit, "tests": agent.tests or "not run"}
    return {"agent": agent.handle, **(work if agent.commit else {})}


@unit_of_work
def retire(agent_id: UUID, *, outcome: str, reason: str = "", result: str = "") -> None:
    """End a stage's agent or an outside one, if there is one."""
    live = Agent.objects.filter(id=agent_id, ended_at=None)
    if project_id := live.values_list("project_id", flat=True).first():
        mailbox.lock_agents(project_id)
        if agent := live.first():
            _retire(agent, outcome, reason, result)


def _retire(agent: Agent, outcome: str, reason: str, result: str) -> None:
    agent.outcome, agent.reason, agent.ended_at = outcome, reason, timezone.now()
    agent.save(update_fields=["outcome", "reason", "commit", "tests", "ended_at"])
    _cancel(selectors.descendants_of(agent), f"{agent} has ended.")
    if sessions_from(agent.id).exclude(verdict="").exists():  # It has answered its prompt.
        delivery.acknowledge(agent.mail.filter(in_prompt=True))
    for task in agent.tasks_given.filter(state__in=Task.OPEN).select_related("asker", "doer"):
        if task.is_an_assignment:
            state, facts = _TASK_STATES.get(outcome, Task.State.FAILED), _facts_of(agent)
            said = "\n\n".join(dict.fromkeys(filter(None, [reason, result])))
            mailbox.end_task(task, state, result=said, facts=facts | {"state": outcome})
        else:
            mailbox.end_task(task, Task.State.FAILED, result=f"{agent} ended without answering.")
    for task in agent.tasks_asked.filter(state=Task.State.INPUT_REQUIRED).exclude(id=F("doer_id")):
        _withdraw(task, f"{agent} ended without answering your question.")
    audit.append(SYSTEM, "agent.ended", agent=agent.id, outcome=outcome, commit=agent.commit)
    wake(agent.id, agent.parent_id)
