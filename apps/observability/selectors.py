from functools import lru_cache
from uuid import UUID

from apps.pools.models import Pool
from apps.sessions.models import Session
from apps.workflows.models import Run


@lru_cache(maxsize=4096)
def run_of(session_id: UUID) -> UUID | None:
    """A run's sessions all share its budget. None for the work of a spawn key."""
    budgets = Session.objects.filter(id=session_id).values("budget")
    return Run.objects.filter(budget__in=budgets).values_list("id", flat=True).first()


def label_of(pool: Pool | None) -> str:
    """An org names its own pools, so they go by their provider. No name has a colon."""
    if pool is None:
        return ""
    return pool.name if pool.org_id is None else f"org:{pool.provider}"
