"""Calls that wait for a person. The question is a row, so it outlasts any process."""

import json
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar
from uuid import UUID

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from apps.audit import services as audit
from apps.core import events
from apps.core.actors import SYSTEM, Actor
from apps.core.errors import NotFound, Problem, Refusal
from apps.core.locks import lock_until_commit
from apps.core.tenancy import across_orgs, tenant
from apps.core.text import digest, one_line
from apps.core.threads import in_thread
from apps.core.unit import unit, unit_of_work
from apps.core.wakeups import Wait, wake
from apps.orgs.access import Person
from apps.orgs.selectors import secret_values
from apps.policy.judge import Judgement
from apps.projects.access import require_role
from apps.projects.models import Role
from apps.runner.protocol import ToolCall
from apps.runner.redaction import Redactor
from apps.sessions.events import AskChanged
from apps.sessions.models import Answer, Ask
from apps.sessions.selectors import asks_for, open_asks

T = TypeVar("T")

MAX_ASKS_PER_DAY = 50
"""For each asker. A session's time stands still while it waits, so it may not ask for ever."""
MAX_NOTE_CHARACTERS = 1000
_EVERY_REQUEST = "*"


@dataclass(frozen=True)
class Asker:
    actor: Actor
    project_id: UUID
    request: str
    session_id: UUID | None = None


class Unanswered(Problem):
    """`patiently` waits this out. To any other caller it is a no."""

    status = 409

    def __init__(self, ask: Ask) -> None:
        super().__init__("awaiting_person", "A person has been asked. Make this call again later.")
        self.ask = ask


async def patiently(
    service: Callable[..., T], *args: Any, abandoned: Callable[[], Awaitable[bool]], **kwargs: Any
) -> T:
    """Call a service that asks for rulings, and again after each answer. No thread is held."""
    while True:
        try:
            return await in_thread(service, *args, **kwargs)
        except Unanswered as unanswered:
            with tenant(unanswered.ask.org_id):
                await _wait_for(unanswered.ask).outcome(abandoned=abandoned)


def _wait_for(ask: Ask) -> Wait[None]:
    return Wait(
        on=[ask.id],
        seconds=(ask.expires_at - timezone.now()).total_seconds(),
        is_over=lambda: bool(Ask.objects.values_list("answer", flat=True).get(id=ask.id)),
        answer=lambda: None,
    )


def consult(
    asker: Asker, call: ToolCall, judgement: Judgement, *, redact: Callable[[str], str]
) -> tuple[Judgement, Ask | None]:
    """Open the question, or adopt it. An answer serves one request, with its repeats."""
    label, now = asker.actor.label, timezone.now()
    subject = digest(json.dumps([label, call.action, call.target, call.tool, judgement.rules]))
    # A client opens many connections to one host, so that answer serves the whole session.
    request = _EVERY_REQUEST if call.action == "net.connect" else asker.request
    request = request or secrets.token_hex(16)
    lock_until_commit(f"ask:{subject}")
    alike = Ask.objects.select_for_update(no_key=True).filter(subject=subject)
    unclaimed = alike.filter(used_by="", expires_at__gt=now - _patience())
    if (ask := alike.filter(used_by=request).first() or unclaimed.first()) is None:
        todays = Ask.objects.filter(asker=label, created_at__gt=now - timedelta(days=1))
        if todays.count() >= MAX_ASKS_PER_DAY:
            said = f"Denied: it needs a person, and you have asked {MAX_ASKS_PER_DAY} times today."
            return Judgement(False, said, judgement.rules), None
        return judgement, _open(asker, call, judgement, subject, redact)
    if not ask.answer and ask.expires_at <= now:
        _close(ask, Answer.TIMED_OUT)
    if not ask.answer:
        return judgement, ask
    ask.used_by = request
    ask.save(update_fields=["used_by"])
    return Judgement(ask.answer == Answer.ALLOWED, _in_words(ask), judgement.rules), ask


def _patience() -> timedelta:
    return timedelta(seconds=settings.RENSEI_RUNNER_PATIENCE_SECONDS)


def _open(
    asker: Asker, call: ToolCall, judgement: Judgement, subject: str, redact: Callable[[str], str]
) -> Ask:
    # A harness's hook gives up with its runner, and the agent should hear why before that.
    time = min(timedelta(seconds=judgement.ask_seconds), _patience() * 5 / 6)
    ask = Ask.objects.create(
        project_id=asker.project_id,
        session_id=asker.session_id,
        asker=asker.actor.label,
        subject=subject,
        action=call.action,
        target=redact(call.target),
        tool=redact(call.tool)[:100],
        rules=list(judgement.rules),
        reason=redact(judgement.reason),
        expires_at=timezone.now() + time,
    )
    about = {"action": ask.action, "target": digest(call.target), "rules": ask.rules}
    audit.append(asker.actor, "ask.opened", ask=ask.id, **about)
    events.publish(AskChanged(ask.id))
    return ask


def _in_words(ask: Ask) -> str:
    if ask.answer == Answer.ALLOWED:
        return "Allowed by a person."
    why = {
        Answer.DENIED: "a person said no",
        Answer.TIMED_OUT: "nobody answered in time",
        Answer.WITHDRAWN: "the question was withdrawn",
    }[Answer(ask.answer)]
    note = ask.note and f"They wrote: {ask.note}"
    return " ".join(filter(None, [f"Denied: {why} ({', '.join(ask.rules)}).", ask.reason, note]))


@unit_of_work
def answer_ask(*, actor: Person, ask_id: UUID, allow: bool, note: str = "") -> Ask:
    """The call is then ruled on afresh, so a yes cannot outweigh a newer `forbid`."""
    asks = asks_for(actor).select_for_update(no_key=True, of=["self"])
    if (ask := asks.filter(id=ask_id).first()) is None:
        raise NotFound("ask")
    require_role(actor, ask.project_id, Role.MEMBER, "answer for an agent's call")
    if not ask.is_open:
        fate = Answer(ask.answer or Answer.TIMED_OUT).label.lower()
        raise Refusal("already_answered", f"That call no longer waits: {fate}.")
    ask.answered_by = actor.user
    ask.note = one_line(Redactor(secret_values())(note), MAX_NOTE_CHARACTERS)
    _close(ask, Answer.ALLOWED if allow else Answer.DENIED, actor)
    return ask


def withdraw(asks: QuerySet[Ask]) -> None:
    for ask in asks.filter(answer="").select_for_update(no_key=True):
        _close(ask, Answer.WITHDRAWN)


def expire_asks() -> None:
    """Those for which no request is waiting any more."""
    with across_orgs("find asks that nobody answered"):
        overdue = Ask.objects.filter(answer="").exclude(id__in=open_asks())
        found = list(overdue.values_list("org_id", "id"))
    for org_id, ask_id in found:
        with tenant(org_id), unit():
            for ask in Ask.objects.select_for_update(no_key=True).filter(id=ask_id, answer=""):
                _close(ask, Answer.TIMED_OUT)


def _close(ask: Ask, answer: Answer, actor: Actor = SYSTEM) -> None:
    ask.answer, ask.answered_at = answer, timezone.now()
    ask.save(update_fields=["answer", "answered_at", "answered_by", "note"])
    note = ask.note and digest(ask.note)
    about = {"ask": ask.id, "session": ask.session_id}
    audit.append(actor, "ask.answered", **about, answer=ask.answer, note=note)
    wake(ask.id)
    events.publish(AskChanged(ask.id))
