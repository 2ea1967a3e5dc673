from apps.core.errors import Refusal
from apps.orgs.access import Person, require_operator
from apps.pools.contract import providers
from apps.pools.models import DEFAULT_POOL, UNSANDBOXED_POOL, Pool


def usable_pool(person: Person, *, unsandboxed: bool) -> Pool:
    """The pool for a new run. Where it cannot run a session, the refusal says what to do."""
    if unsandboxed:
        require_operator(person, "run without a sandbox")
    pool = Pool.objects.get(org=None, name=UNSANDBOXED_POOL if unsandboxed else DEFAULT_POOL)
    if obstacle := providers[pool.provider].obstacle():
        raise Refusal("no_sandbox", obstacle)
    return pool
