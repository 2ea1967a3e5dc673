"""What an environment provides. A run keeps a copy, which names secrets and holds none."""

import re
from base64 import b64encode
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from apps.core.errors import Invalid
from apps.core.tenancy import require_org_id
from apps.orgs.models import Secret
from apps.projects.declaration import Declaration, Registry
from apps.runner.addresses import address_of
from apps.runner.provisions import PUBLIC_ONLY, Provisions, Service, SignIn
from apps.runner.redaction import SHORTEST_SECRET


@dataclass(frozen=True)
class Reach:
    """Each `host:port` that the baseline policy lets a session connect to."""

    during_setup: list[str]
    always: list[str]


def reach_of(toolchain: dict[str, Any], provisions: dict[str, Any]) -> Reach:
    declared = provisions.get("declared", {})
    lent = [each.removeprefix(PUBLIC_ONLY) for each in toolchain.get("registries", [])]
    named = [address_of(registry["url"]) for registry in declared.get("registries", [])]
    return Reach(during_setup=[*lent, *named], always=declared.get("hosts", []))


def with_hosts(provisions: Mapping[str, Any], hosts: Iterable[str]) -> dict[str, Any]:
    return {**provisions, "declared": {**provisions.get("declared", {}), "hosts": sorted(hosts)}}


def for_a_command(provisions: Mapping[str, Any], variables: Mapping[str, str]) -> dict[str, Any]:
    """A workflow's author need not be someone who may read the test secrets."""
    declared = {**provisions.get("declared", {}), "test_secrets": {}}
    return {**provisions, "declared": declared, "command_variables": dict(variables)}


def for_runner(provisions: dict[str, Any], *, is_check: bool) -> Provisions:
    """Called inside the session's org, as it is launched."""
    declared = Declaration.model_validate(provisions.get("declared", {}))
    try:
        secrets = secrets_of(declared, org_id=require_org_id())
    except Invalid as unusable:
        return Provisions(obstacle=unusable.message)
    for_tests = declared.test_secrets if is_check else {}
    return Provisions(
        variables=declared.variables,
        test_secrets={variable: secrets[name] for variable, name in for_tests.items()},
        command_variables=provisions.get("command_variables", {}),
        services=[Service(**service.model_dump()) for service in declared.services],
        sign_ins=[_sign_in(each, secrets) for each in declared.registries if each.secret],
        private_addresses=declared.private_addresses,
        lock_files=declared.lock_files,
        owner=f"{require_org_id()}/{provisions.get('environment')}",
    )


def secrets_of(declared: Declaration, *, org_id: UUID) -> dict[str, str]:
    """The value of each secret that is named, if all of them are fit for their use."""
    names = {name for name, _ in declared.secret_uses}
    stored = Secret.objects.filter(org_id=org_id, name__in=names)
    secrets = {secret.name: secret.reveal() for secret in stored}
    if missing := sorted(names - secrets.keys()):
        raise Invalid("no_secret", f"There is no secret named {missing[0]!r}. Store it first.")
    for name in declared.test_secrets.values():
        if len(secrets[name].strip()) < SHORTEST_SECRET:
            advice = f"Give it {SHORTEST_SECRET} characters or more, or use a variable."
            raise Invalid("unfit_secret", f"The secret {name} is too short to redact. {advice}")
    for name in (each.secret for each in declared.registries if each.secret and not each.username):
        if not re.fullmatch(r"[!-~]+", secrets[name].strip()):
            advice = "Store the token alone, or give the registry a username."
            raise Invalid("unfit_secret", f"The secret {name} is no bearer token. {advice}")
    return secrets


def _sign_in(registry: Registry, secrets: Mapping[str, str]) -> SignIn:
    secret = secrets[registry.secret].strip()
    if not registry.username:
        return SignIn(registry.url, f"Bearer {secret}")
    credentials = b64encode(f"{registry.username}:{secret}".encode()).decode()
    return SignIn(registry.url, f"Basic {credentials}")
