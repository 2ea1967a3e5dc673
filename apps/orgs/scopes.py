"""Which scope opens which route of the API. A route that is not here is closed to scoped keys.

Left out on purpose is whatever would give the key's holder a way round its scopes: sign-in and
pairing links, members' roles, a webhook's secret, adding a machine, connecting a service, and
mapping an account there, which can sign off.
"""

from apps.core.errors import Forbidden
from apps.orgs.access import Person, require_scope
from apps.orgs.models import Scope

_OF_ANY_KEY = "members.me"
_READ = """
    agents asks assignments bindings caps cards checkpoint-stores connections deliveries deployments
    environments firings halts identities keys members messages pauses policies profiles
    project-members projects providers pull-requests recording-policies repositories runs secrets
    services sessions signals sources spawn-keys spawn-limits tickets trackers triggers usage
    memory memory-settings observations recollections
    consultations decisions machines pools routing survival-scans tiers workflows
"""
_ACTIONS = {
    Scope.READ: {"folder": "export"},
    Scope.RUN: {
        "deliveries": "replay",
        "connections": "poll",
        "firings": "retry",
        "runs": "create retry cancel pause resume signals",
        "sessions": "steer",
        "signals": "create",
        "workflows": "run",
    },
    Scope.SIGNOFF: {"asks": "allow deny", "consultations": "answer", "runs": "approve reject"},
    Scope.CONFIGURE: {
        "assignments": "create partial_update destroy",
        "bindings": "partial_update destroy",
        "caps": "create partial_update destroy",
        "cards": "create",
        "checkpoint-stores": "create partial_update destroy send",
        "connections": "bind unbind destroy",
        "deployments": "create withdraw",
        "environments": "create partial_update",
        "folder": "apply",
        "halts": "create lift",
        "machines": "drain resume revoke",
        "memory-settings": "create partial_update",
        "observations": "create partial_update destroy",
        "pauses": "destroy",
        "policies": "create replay",
        "pools": "create partial_update destroy check",
        "profiles": "create partial_update destroy",
        "projects": "create partial_update",
        "recording-policies": "create partial_update",
        "repositories": "create partial_update",
        "routing": "configure kill restore",
        "secrets": "create destroy",
        "sources": "partial_update",
        "spawn-limits": "create partial_update destroy",
        "tiers": "create partial_update destroy preset",
        "trackers": "create partial_update",
        "workflows": "create rollback",
    },
    Scope.KEYS: {"keys": "create revoke", "spawn-keys": "create revoke"},
}

OF_READS = dict.fromkeys(_READ.split(), Scope.READ) | {"audit": Scope.AUDIT}
OF_ACTIONS = {
    f"{resource}.{action}": scope
    for scope, resources in _ACTIONS.items()
    for resource, actions in resources.items()
    for action in actions.split()
}


def require_route(person: Person, *, resource: str, action: str, is_read: bool) -> None:
    route = f"{resource}.{action}"
    if person.scopes is None or route == _OF_ANY_KEY:
        return
    if (scope := OF_READS.get(resource) if is_read else OF_ACTIONS.get(route)) is None:
        raise Forbidden("scope_required", "No scope allows this. Use a key that has no scopes.")
    require_scope(person, scope, "do this")
