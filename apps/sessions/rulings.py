"""Ruling on a session's tool calls."""

from dataclasses import replace
from typing import Any
from uuid import UUID

from django.utils import timezone

from apps.audit import services as audit
from apps.core.text import clip, digest, storable
from apps.core.unit import unit_of_work
from apps.core.watching import Timing, tell
from apps.orgs.models import Secret
from apps.policy.judge import Judgement, judge
from apps.policy.layers import Policy
from apps.policy.selectors import policy_column, policy_from
from apps.runner.protocol import ToolCall
from apps.runner.redaction import Redactor
from apps.sessions import asks
from apps.sessions.checks import objection_to_call
from apps.sessions.facts import Ruled
from apps.sessions.models import Ask, Ruling, Session, State
from apps.sessions.selectors import SessionOver, caller_of

MAX_TARGET_CHARACTERS = 200_000
SHOWN_TARGET_CHARACTERS = 2000
HALTED = Judgement(False, "Denied: an admin has stopped all of this org's agents.")
_FOR_A_RULING = f"""
SELECT id, org_id, project_id, stop_as, {policy_column("session.project_id")} AS policy,
    (SELECT array_agg(ARRAY[id::text, ciphertext]) FROM orgs_secret) AS secrets
FROM agent_sessions_session session WHERE id = %s AND ended_at IS NULL FOR NO KEY UPDATE
"""


def rule(
    session_id: UUID, call: ToolCall, *, during_setup: bool = False, request: str = ""
) -> Ruling:
    """Rule on a tool call. The answer leaves only once its entry is on the chain.

    Raises `Unanswered` while a person is being asked. `request` is the same for each repeat.
    """
    began = timezone.now()
    action, tool = storable(call.action[:40]), storable(call.tool[:100])
    call = replace(call, action=action, target=storable(call.target), tool=tool)
    if isinstance(outcome := _rule(session_id, call, during_setup, request), Ask):
        raise asks.Unanswered(outcome)
    tell(Ruled(outcome, Timing(began)))
    return outcome


@unit_of_work
def _rule(session_id: UUID, call: ToolCall, during_setup: bool, request: str) -> Ruling | Ask:
    session, policy, secrets = _hold_for_a_ruling(session_id)
    judgement, redactor, ask = _judge(session, call, policy, during_setup), Redactor(secrets), None
    if judgement.ask_seconds:
        asker = asks.Asker(session, session.project_id, request, session.id)
        judgement, ask = asks.consult(asker, call, judgement, redact=redactor)
        if ask and not ask.answer:
            return ask
    if judgement and (objection := objection_to_call(caller_of(session.id), call)):
        check, reason = objection
        judgement = Judgement(False, f"Denied: {reason}", (check,))

    ruling = Ruling.objects.create(
        session=session,
        action=redactor(call.action),
        target=clip(redactor(call.target), SHOWN_TARGET_CHARACTERS),
        tool=redactor(call.tool),
        during_setup=during_setup,
        allowed=judgement.allowed,
        reason=redactor(judgement.reason),
        rules=list(judgement.rules),
        policy_hash=policy.hash,
    )
    audit.append(
        session,
        "ruling.allowed" if ruling.allowed else "ruling.denied",
        ruling=ruling.id,
        action=ruling.action,
        target=digest(call.target),
        tool=ruling.tool,
        **grounds(judgement, policy, ask),
    )
    return ruling


def grounds(judgement: Judgement, policy: Policy, ask: Ask | None) -> dict[str, Any]:
    """For a ruling's entry on the chain."""
    return {
        "rules": judgement.rules,
        "policy": policy.hash,
        "revisions": {"org": policy.org.revision, "project": policy.project.revision},
        **({"ask": ask.id} if ask else {}),
    }


def _hold_for_a_ruling(session_id: UUID) -> tuple[Session, Policy, list[str]]:
    """The fence, the policy and the org's secrets, in one round trip: an agent is waiting."""
    row: Any = next(iter(Session.objects.raw(_FOR_A_RULING, [session_id])), None)
    if row is None:
        raise SessionOver
    secrets = [Secret(id=key, ciphertext=text).reveal() for key, text in row.secrets or []]
    return row, policy_from(row.policy), secrets


def _judge(session: Session, call: ToolCall, policy: Policy, during_setup: bool) -> Judgement:
    if session.stop_as == State.HALTED:
        return HALTED
    if session.stop_as:
        return Judgement(False, "Denied: this session has been told to stop.")
    if len(call.target) > MAX_TARGET_CHARACTERS:
        return Judgement(False, f"Denied: it is over {MAX_TARGET_CHARACTERS:,} characters.")
    return judge(caller_of(session.id), call, policy=policy, during_setup=during_setup)
