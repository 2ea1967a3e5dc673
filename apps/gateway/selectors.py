"""What stands between a session and its next model call. It is read before every one."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from pydantic import TypeAdapter

from apps.core.tenancy import across_orgs, tenant
from apps.core.text import digest
from apps.orgs.models import Secret
from apps.profiles import pauses
from apps.profiles.caps import Allowance, why_spent
from apps.profiles.credentials import fingerprint
from apps.profiles.metering import Spender
from apps.profiles.models import Budget, Pause
from apps.profiles.selectors import key_in
from apps.sessions.launching import spender_of
from apps.sessions.models import Session

# One statement, because the five that the ORM needs would double the delay that the gateway adds.
# It runs across orgs, so each join names the org or follows a reference that cannot leave it.
_STANDINGS = """
WITH asking AS (
    SELECT id, org_id, project_id, budget_id, routing_id, model, stop_as, reason, agent_token_hash
    FROM agent_sessions_session WHERE agent_token_hash = ANY(%s) AND ended_at IS NULL
), caps AS MATERIALIZED (
    SELECT cap.org_id, cap.project_id, json_build_object(
        'project_id', cap.project_id,
        'period', cap.period,
        'limit', json_build_object('usd', cap.limit_usd::text, 'tokens', cap.limit_tokens),
        'spend', json_build_object(
            'priced_usd', coalesce(sum(daily.spent_usd), 0)::text,
            'tokens', coalesce(sum(daily.tokens), 0),
            'unpriced_tokens', coalesce(sum(daily.unpriced_tokens), 0)
        )
    ) AS allowance
    FROM profiles_cap cap LEFT JOIN profiles_dailyspend daily ON daily.org_id = cap.org_id
        AND daily.project_id = coalesce(cap.project_id, daily.project_id)
        AND daily.day >= date_trunc(cap.period, now() AT TIME ZONE 'UTC')::date
    WHERE cap.org_id IN (SELECT org_id FROM asking) GROUP BY cap.id
)
SELECT asking.*, secret.id AS secret_id, secret.ciphertext,
    budget.limit_usd, budget.limit_tokens, budget.spent_usd, budget.tokens, budget.unpriced_tokens,
    (
        SELECT coalesce(json_agg(allowance)::text, '[]') FROM caps WHERE org_id = asking.org_id
        AND asking.project_id = coalesce(project_id, asking.project_id)
    ) AS allowances,
    EXISTS (SELECT FROM profiles_pause WHERE until > now()) AS any_pause
FROM asking JOIN profiles_budget budget ON budget.id = asking.budget_id
LEFT JOIN orgs_secret secret
    ON secret.org_id = asking.org_id AND secret.name = asking.model ->> 'secret_name'
"""
_BUDGET = ("limit_usd", "limit_tokens", "spent_usd", "tokens", "unpriced_tokens")
_allowance_list = TypeAdapter(list[Allowance])


@dataclass(frozen=True)
class Standing:
    session: Session
    spender: Spender | None = None
    key: str | None = field(default=None, repr=False)
    why_spent: str | None = None
    pause: Pause | None = None
    has_a_spare_arm: bool = False
    """Looked up only under a pause."""


def standings_of(tokens: Collection[str]) -> dict[str, Standing]:
    """By agent's token, for those that belong to running sessions."""
    token_of = {digest(token): token for token in tokens}
    with across_orgs("look up agents' tokens"):
        rows = list(Session.objects.raw(_STANDINGS, [list(token_of)]))
    paused, standings = cache(pauses.in_force), {}
    for row in rows:
        with tenant(row.org_id):
            standings[token_of[row.agent_token_hash]] = _standing_in(row, paused)
    return standings


def _standing_in(row: Any, paused: Callable[[], dict[str, Pause]]) -> Standing:
    """The row is a session, with the statement's other columns as attributes."""
    row.budget = Budget(id=row.budget_id, **{name: getattr(row, name) for name in _BUDGET})
    if (spender := spender_of(row)) is None:
        return Standing(row)
    secret = Secret(id=row.secret_id, ciphertext=row.ciphertext) if row.secret_id else None
    key = key_in(secret, spender.access)
    spent = why_spent(spender, _allowance_list.validate_json(row.allowances))
    pause = paused().get(fingerprint(spender.access, key or "")) if row.any_pause else None
    spare = bool(pause and row.routing.has_a_spare_arm)
    return Standing(row, spender, key, spent, pause, spare)
