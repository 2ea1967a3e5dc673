"""Adding an org's machines to its pools, and taking them out again."""

from collections.abc import Callable
from datetime import timedelta

from django.utils import timezone

from apps.audit import services as audit
from apps.core import crypto
from apps.core.actors import SYSTEM
from apps.core.errors import Invalid, Problem, Refusal
from apps.core.registry import Registry
from apps.core.tenancy import across_orgs, tenant
from apps.core.text import digest
from apps.core.unit import unit, unit_of_work
from apps.core.wakeups import wake
from apps.orgs.access import Person, require_org_admin, require_unlimited
from apps.orgs.configuration import save_configuration
from apps.pools.contract import providers
from apps.pools.models import Machine, Pool, WorkArea
from apps.pools.protocol import ENROLMENT_TOKEN_PREFIX, Enrolment, Facts
from apps.pools.selectors import isolation_of

ENROL_WITHIN = timedelta(hours=24)

fences: Registry[Callable[[Machine], None]] = Registry("fence")
"""What upper floors end in the unit that revokes a machine, so that no worker need be up."""


class UnknownMachine(Problem):
    status = 401

    def __init__(self, said: str) -> None:
        super().__init__("unknown_machine", f"{said} Make a new one with `rensei machines add`.")


@unit_of_work
def add_machine(*, pool: Pool, name: str, actor: Person) -> tuple[Machine, str]:
    """Returns the token with which its daemon enrols. Whoever has that can read the org's code."""
    require_org_admin(actor, "add a machine")
    require_unlimited(actor, "add a machine")
    if pool.is_share or not providers[pool.provider].has_machines:
        advice = "Make one that does with `rensei pools add NAME --provider daemon`."
        raise Invalid("invalid", f"The pool {pool} takes no machines. {advice}")
    token, token_hash = crypto.mint_token(ENROLMENT_TOKEN_PREFIX)
    machine = Machine(pool=pool, name=name, enrolment_token_hash=token_hash)
    return save_configuration(machine, actor=actor), token


def machine_invited_by(token: str) -> Machine:
    with across_orgs("look up an enrolment token"):
        found = Machine.objects.filter(enrolment_token_hash=digest(token), revoked_at=None).first()
    if found is None:
        raise UnknownMachine("This token is unknown, or its machine was revoked.")
    return found


def enrol(invited: Machine, enrolment: Enrolment) -> Machine:
    with across_orgs("look up a machine's token"):
        # Whoever learnt a hash could otherwise have that daemon work for another org.
        if Machine.objects.filter(token_hash=enrolment.token_hash).exclude(id=invited.id).exists():
            raise UnknownMachine("This daemon's own token is another machine's.")
    with tenant(invited.org_id), unit():
        machine = Machine.objects.select_for_update(no_key=True).get(id=invited.id)
        if machine.token_hash == enrolment.token_hash:
            return machine
        if machine.token_hash:
            raise UnknownMachine("This token has already enrolled a machine.")
        if timezone.now() - machine.created_at > ENROL_WITHIN:
            raise UnknownMachine("This token was good for 24 hours.")
        require_fit(machine, enrolment.facts)
        machine.token_hash, machine.enrolled_at = enrolment.token_hash, timezone.now()
        machine.save(update_fields=["token_hash", "enrolled_at"])
        audit.append(SYSTEM, "machine.enrolled", id=machine.id, pool=machine.pool.name)
    return machine


def require_fit(machine: Machine, facts: Facts) -> None:
    """A pool's isolation is that of each of its machines."""
    if facts.sandboxed != bool(isolation_of(machine.pool)):
        gives, flag = ("no", "with") if facts.sandboxed else ("a", "without")
        said = f"The pool {machine.pool} gives {gives} sandbox."
        raise Refusal("wrong_isolation", f"{said} Start the daemon {flag} --unsandboxed.")


def _held(machine: Machine, actor: Person, to: str) -> Machine:
    require_org_admin(actor, to)
    return Machine.objects.select_for_update(no_key=True).get(id=machine.id)


@unit_of_work
def drain_machine(machine: Machine, *, actor: Person, draining: bool = True) -> Machine:
    """It finishes what it has, and is given nothing new."""
    machine = _held(machine, actor, "drain a machine")
    machine.is_draining = draining
    return save_configuration(machine, actor=actor)


@unit_of_work
def revoke_machine(machine: Machine, *, actor: Person) -> Machine:
    """Its token stops working, and its sessions start again elsewhere."""
    machine = _held(machine, actor, "revoke a machine")
    if machine.revoked_at:
        return machine
    machine.revoked_at = timezone.now()
    machine.save(update_fields=["revoked_at"])
    audit.append(actor, "machine.revoked", id=machine.id)
    for name in fences:  # A session's row is locked before its work area's.
        fences[name](machine)
    areas = WorkArea.objects.filter(machine=machine, removed_at=None)
    areas.exclude(save_after=None).update(save_after=None, problem=out_of_reach(machine))
    areas.update(encrypted_job="", must_stop=True, has_stopped=True)
    wake(machine.id)
    return machine


def is_still_as_read(machine: Machine) -> bool:
    """It can then be neither drained nor revoked until this unit commits."""
    same = Machine.objects.filter(id=machine.id, revoked_at=None, is_draining=machine.is_draining)
    return same.select_for_update(no_key=True).first() is not None


def out_of_reach(machine: Machine) -> str:
    return f"The machine {machine} was revoked. The work is still in its daemon's folder."
