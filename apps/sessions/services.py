"""What a running session may do. Every write first checks that the session is still live."""

from dataclasses import asdict, replace
from typing import IO, Any
from uuid import UUID

from django.conf import settings

from apps.audit import services as audit
from apps.core.errors import Invalid, Refusal
from apps.core.text import clip, digest, storable
from apps.core.unit import unit, unit_of_work
from apps.orgs.models import Secret
from apps.orgs.selectors import secret_values
from apps.policy.judge import Judgement, judge, policy_hash
from apps.repos.mirror import Mirror
from apps.runner import protocol
from apps.runner.protocol import MAX_SUMMARY_CHARACTERS, Checkout, ToolCall, Verdict
from apps.runner.redaction import Redactor
from apps.sessions.checks import objection_to_call, objection_to_pass
from apps.sessions.data import data_of
from apps.sessions.models import Activity, Ruling, Session
from apps.sessions.selectors import SessionOver, caller_of

MAX_TARGET_CHARACTERS = 200_000
_SHOWN_TARGET_CHARACTERS = 2000
_FOR_A_RULING = """
SELECT id, org_id, stop_as,
    (SELECT text FROM policy_policyrevision ORDER BY number DESC LIMIT 1) AS policy,
    (SELECT array_agg(ARRAY[id::text, ciphertext]) FROM orgs_secret) AS secrets
FROM agent_sessions_session WHERE id = %s AND ended_at IS NULL FOR NO KEY UPDATE
"""


def redact(text: str) -> str:
    """Text from an agent or a ticket, fit to store or to publish."""
    return storable(Redactor(secret_values())(text))


def hold(session_id: UUID) -> Session:
    """The fence: lock the session, so that it cannot end before this unit commits.

    Not its key: a child's row checks that as it commits, while it holds the chain's lock.
    """
    live = Session.objects.select_for_update(no_key=True).filter(id=session_id, ended_at=None)
    if (
        session := live.only("org", "origin", "harness", "stop_as", "verdict", "started_at").first()
    ) is None:
        raise SessionOver
    return session


def _hold_for_a_ruling(session_id: UUID) -> tuple[Session, str, list[str]]:
    """The fence, the org's policy and its secrets, in one round trip: an agent is waiting."""
    row: Any = next(iter(Session.objects.raw(_FOR_A_RULING, [session_id])), None)
    if row is None:
        raise SessionOver
    secrets = [Secret(id=key, ciphertext=text).reveal() for key, text in row.secrets or []]
    return row, row.policy or "", secrets


@unit_of_work
def sync(session_id: UUID, heartbeat: protocol.Heartbeat) -> Session:
    """Store activity and renew the lease."""
    session = hold(session_id)
    rows = [Activity(session=session, **asdict(each)) for each in heartbeat.activity]
    Activity.objects.bulk_create(rows, ignore_conflicts=True)
    session.lease_seconds_left = settings.RENSEI_LEASE_SECONDS
    session.screen = storable(heartbeat.screen)
    session.save(update_fields=["lease_seconds_left", "screen"])
    return session


@unit_of_work
def rule(session_id: UUID, call: ToolCall, *, during_setup: bool = False) -> Ruling:
    """Rule on a tool call. The answer leaves only once its entry is on the chain."""
    session, org_policy, secrets = _hold_for_a_ruling(session_id)
    action, tool = storable(call.action[:40]), storable(call.tool[:100])
    call = replace(call, action=action, target=storable(call.target), tool=tool)
    if session.stop_as:
        judgement = Judgement(False, "Denied: this session has been told to stop.")
    elif len(call.target) > MAX_TARGET_CHARACTERS:
        judgement = Judgement(False, f"Denied: it is over {MAX_TARGET_CHARACTERS:,} characters.")
    else:
        judgement = judge(
            caller_of(session.id), call, org_policy=org_policy, during_setup=during_setup
        )
    if judgement and (objection := objection_to_call(caller_of(session.id), call)):
        check, reason = objection
        judgement = Judgement(False, f"Denied: {reason}", (check,))

    redactor = Redactor(secrets)
    ruling = Ruling.objects.create(
        session=session,
        action=redactor(call.action),
        target=clip(redactor(call.target), _SHOWN_TARGET_CHARACTERS),
        tool=redactor(call.tool),
        allowed=judgement.allowed,
        reason=redactor(judgement.reason),
        rules=list(judgement.rules),
        policy_hash=policy_hash(org_policy),
    )
    audit.append(
        session,
        "ruling.allowed" if ruling.allowed else "ruling.denied",
        ruling=ruling.id,
        action=ruling.action,
        target=digest(call.target),
        tool=ruling.tool,
        rules=ruling.rules,
        policy=ruling.policy_hash,
    )
    return ruling


@unit_of_work
def give_verdict(session_id: UUID, *, verdict: Verdict, summary: str, data: str) -> None:
    """Refuses a pass whose data does not fit, so that the agent can correct it."""
    session = hold(session_id)
    if verdict == "passed" and (objection := objection_to_pass(caller_of(session.id))):
        raise Refusal("not_finished", objection)
    session.data = data_of(session, data) if verdict == "passed" else None
    session.verdict, session.summary = verdict, clip(redact(summary), MAX_SUMMARY_CHARACTERS)
    session.save(update_fields=["verdict", "summary", "data"])


def accept_delivery(session_id: UUID, bundle: IO[bytes]) -> None:
    if (session := Session.objects.filter(id=session_id, ended_at=None).first()) is None:
        raise SessionOver
    if not session.context.commit_message:
        raise Invalid("no_delivery", "Only a development session delivers work.")
    checkout = Checkout(**session.context.checkout)
    parents = [commit for commit in (checkout.commit, checkout.merge) if commit]
    commit = Mirror(session.repository).import_bundle(bundle, parents=parents)
    with unit():
        held = hold(session.id)
        held.delivered_sha = commit
        held.save(update_fields=["delivered_sha"])
