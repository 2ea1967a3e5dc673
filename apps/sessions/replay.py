"""What a draft of a policy would change about calls that are on record."""

import time
from dataclasses import dataclass, field, replace
from functools import cache
from uuid import UUID

from django.db.models import F

from apps.core.unit import records_refusals
from apps.orgs.access import Person
from apps.policy.judge import judge
from apps.policy.layers import Policy
from apps.policy.models import PolicyRevision
from apps.policy.selectors import policy_in_force
from apps.policy.services import prepare
from apps.runner.protocol import ToolCall
from apps.runner.redaction import MARK
from apps.sessions.models import Ruling
from apps.sessions.rulings import SHOWN_TARGET_CHARACTERS
from apps.sessions.selectors import caller_of

USUAL_CALLS, MAX_CALLS = 1000, 10_000
MAX_LISTED = 200
MAX_SECONDS = 15


@dataclass
class Finding:
    """Calls that are alike, and fare alike."""

    action: str
    target: str
    reason: str
    before: str = ""
    after: str = ""
    rules: tuple[str, ...] = ()
    session: UUID | None = field(default=None, compare=False)
    times: int = field(default=1, compare=False)


@dataclass
class Replay:
    calls: int = 0
    changed: int = 0
    not_judged: int = 0
    has_more: bool = False
    changes: list[Finding] = field(default_factory=list)
    doubts: list[Finding] = field(default_factory=list)


@records_refusals
def replay_draft(draft: PolicyRevision, *, actor: Person, limit: int = USUAL_CALLS) -> Replay:
    """Each call is judged twice, so that only the draft's own effect shows. Newest first."""
    drafted, in_force = prepare(draft, actor=actor), cache(policy_in_force)

    def policies(project_id: UUID) -> tuple[Policy, Policy]:
        now = in_force(project_id)
        return now, drafted if draft.project_id else replace(now, org=drafted.org)

    rulings = Ruling.objects.annotate(project_id=F("session__project")).order_by("-created_at")
    if draft.project_id:
        rulings = rulings.filter(session__project=draft.project_id)
    replay, deadline = Replay(), time.monotonic() + MAX_SECONDS
    for ruling in rulings[: limit + 1]:
        if replay.calls == limit or time.monotonic() > deadline:
            replay.has_more = True
            break
        replay.calls += 1
        if doubt := _doubt_about(ruling):
            replay.not_judged += 1
            _list(Finding(ruling.action, ruling.target, doubt), ruling, replay.doubts)
        elif change := _change_to(ruling, *policies(ruling.project_id)):
            replay.changed += 1
            _list(change, ruling, replay.changes)
    return replay


def _doubt_about(ruling: Ruling) -> str:
    if len(ruling.target) > SHOWN_TARGET_CHARACTERS:
        return f"Only {SHOWN_TARGET_CHARACTERS:,} of its characters were kept."
    if MARK in ruling.target:
        return "A secret was struck from it."
    if ruling.during_setup is None and ruling.action == "net.connect":
        return "Its record does not say whether set-up was under way."
    return ""


def _change_to(ruling: Ruling, in_force: Policy, drafted: Policy) -> Finding | None:
    caller, call = caller_of(ruling.session_id), ToolCall(ruling.action, ruling.target, ruling.tool)
    before, after = (
        judge(caller, call, policy=policy, during_setup=bool(ruling.during_setup))
        for policy in (in_force, drafted)
    )
    if before.outcome == after.outcome:
        return None
    return Finding(
        call.action, call.target, after.reason, before.outcome, after.outcome, after.rules
    )


def _list(finding: Finding, ruling: Ruling, findings: list[Finding]) -> None:
    if finding in findings:
        findings[findings.index(finding)].times += 1
    elif len(findings) < MAX_LISTED:
        findings.append(replace(finding, session=ruling.session_id))
