"""The calls on which a runner gets its agent's mail, and says what became of it."""

from dataclasses import asdict
from uuid import UUID

from apps.core.validation import parsed
from apps.runner.protocol import RUNNER_ROUTES, Heartbeat, Orders, Receipts, message_ids_in
from apps.sessions import services
from apps.sessions.calls import ROUTES, Answer
from apps.sessions.models import Session
from apps.sessions.selectors import open_asks
from apps.swarm import delivery, waiting
from apps.swarm.models import Message
from apps.swarm.presentation import as_a_turn


def _sync(session_id: UUID, body: bytes) -> Answer:
    heartbeat = parsed(body, Heartbeat)
    session = services.sync(session_id, heartbeat)
    # First, since what ends a wait arrives as mail.
    expects_mail = heartbeat.resting and waiting.rest(session)
    due = delivery.push(session, held=heartbeat.held or ())
    if heartbeat.held is None:
        due = [message for message in due if message.number > heartbeat.heard]
    is_asking = open_asks().filter(session=session).exists()
    return asdict(Orders(bool(session.stop_as), list(map(as_a_turn, due)), expects_mail, is_asking))


def _receipts(session_id: UUID, body: bytes) -> Answer:
    shown = message_ids_in(parsed(body, Receipts).messages)
    agent = Session.objects.filter(id=session_id, ended_at=None).values("origin")
    named = Message.objects.filter(id__in=shown, recipient__in=agent)
    delivery.acknowledge(named.exclude(nudged_at=None, in_prompt=False))
    return {}


ROUTES[f"{RUNNER_ROUTES}/sync"] = ("runner", _sync)
ROUTES[f"{RUNNER_ROUTES}/receipts"] = ("runner", _receipts)
