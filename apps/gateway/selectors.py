from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from functools import cache

from apps.core.tenancy import across_orgs, tenant
from apps.core.text import digest
from apps.profiles import pauses
from apps.profiles.caps import Ledger
from apps.profiles.credentials import fingerprint
from apps.profiles.metering import Spender
from apps.profiles.models import Pause
from apps.profiles.selectors import key_for
from apps.sessions.launching import spender_of
from apps.sessions.models import Session

_NEEDED = ("org", "project", "budget", "routing", "model", "stop_as", "reason", "agent_token_hash")


@dataclass(frozen=True)
class Standing:
    """All that decides whether a running session may call its model now."""

    session: Session
    spender: Spender | None = None
    key: str | None = field(default=None, repr=False)
    why_spent: str | None = None
    pause: Pause | None = None
    has_a_spare_arm: bool = False
    """Looked up only under a pause."""


def standings_of(tokens: Collection[str]) -> dict[str, Standing]:
    """By agent's token. It takes a few queries for each org, however many sessions ask."""
    token_of = {digest(token): token for token in tokens}
    by_org = defaultdict(list)
    with across_orgs("look up agents' tokens"):
        live = Session.objects.filter(agent_token_hash__in=token_of, ended_at=None)
        for session in live.select_related("budget").only(*_NEEDED):
            by_org[session.org_id].append(session)
    paused = cache(pauses.in_force)
    standings = {}
    for org_id, sessions in by_org.items():
        with tenant(org_id):
            for standing in _standings_in_one_org(sessions, paused):
                standings[token_of[standing.session.agent_token_hash]] = standing
    return standings


def _standings_in_one_org(
    sessions: list[Session], paused: Callable[[], dict[str, Pause]]
) -> Iterator[Standing]:
    ledger, key_of = Ledger(), cache(key_for)
    for session in sessions:
        if (spender := spender_of(session)) is None:
            yield Standing(session)
            continue
        key = key_of(spender.access)
        pause = paused().get(fingerprint(spender.access, key or ""))
        spare = bool(pause and session.routing and session.routing.has_a_spare_arm)
        yield Standing(session, spender, key, ledger.why_spent(spender), pause, spare)
