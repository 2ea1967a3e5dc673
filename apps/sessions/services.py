"""What a running session may do. Every write first checks that the session is still live."""

from dataclasses import asdict
from uuid import UUID

from django.conf import settings

from apps.core.errors import Refusal
from apps.core.queries import one_or_none
from apps.core.text import clip, storable
from apps.core.unit import unit_of_work
from apps.orgs.selectors import secret_values
from apps.pools.selectors import is_told_every_secret
from apps.runner import protocol
from apps.runner.protocol import MAX_SUMMARY_CHARACTERS, Verdict
from apps.runner.redaction import Redactor
from apps.sessions.checks import objection_to_pass
from apps.sessions.data import data_of
from apps.sessions.models import Activity, Session
from apps.sessions.selectors import SessionOver, caller_of


def redact(text: str) -> str:
    """Text from an agent or a ticket, fit to store or to publish."""
    return storable(Redactor(secret_values())(text))


def hold(session_id: UUID) -> Session:
    """The fence: lock the session, so that it cannot end before this unit commits.

    Not its key: a child's row checks that as it commits, while it holds the chain's lock.
    """
    live = Session.objects.select_for_update(no_key=True).filter(id=session_id, ended_at=None)
    wanted = ("org", "origin", "harness", "stop_as", "verdict", "started_at", "pool")
    if (session := one_or_none(live.only(*wanted))) is None:
        raise SessionOver
    return session


@unit_of_work
def sync(session_id: UUID, heartbeat: protocol.Heartbeat) -> Session:
    """Store activity and renew the lease."""
    session = hold(session_id)
    rows = [Activity(session=session, **asdict(each)) for each in heartbeat.activity]
    screen = heartbeat.screen
    if (rows or screen) and not is_told_every_secret(session.pool_id):
        mask = Redactor(secret_values())
        screen = mask(screen)
        for row in rows:
            row.text = mask(row.text)
    Activity.objects.bulk_create(rows, ignore_conflicts=True)
    session.lease_seconds_left = settings.RENSEI_LEASE_SECONDS
    session.screen = storable(screen)
    session.save(update_fields=["lease_seconds_left", "screen"])
    return session


@unit_of_work
def give_verdict(session_id: UUID, *, verdict: Verdict, summary: str, data: str) -> None:
    """Refuses a pass whose data does not fit, so that the agent can correct it."""
    session = hold(session_id)
    if verdict == "passed" and (objection := objection_to_pass(caller_of(session.id))):
        raise Refusal("not_finished", objection)
    session.data = data_of(session, data) if verdict == "passed" else None
    session.verdict, session.summary = verdict, clip(redact(summary), MAX_SUMMARY_CHARACTERS)
    session.save(update_fields=["verdict", "summary", "data"])
