"""Answering a daemon: note what it has, and tell it what it should have."""

import json
from functools import partial

from django.utils import timezone

from apps.core import crypto
from apps.core.tenancy import across_orgs, tenant
from apps.core.text import digest
from apps.core.wakeups import Wait
from apps.pools.machines import UnknownMachine, require_fit
from apps.pools.models import Machine, WorkArea
from apps.pools.protocol import POLL_SECONDS, Instructions, Standing, Start

_REVOKED = "This machine's token is unknown, or was revoked."


def machine_with(token: str) -> Machine:
    with across_orgs("look up a machine's token"):
        known = Machine.objects.filter(token_hash=digest(token), revoked_at=None)
        if machine := known.select_related("pool").first():
            return machine
    raise UnknownMachine(_REVOKED)


def poll(machine: Machine, standing: Standing) -> Wait[Instructions]:
    require_fit(machine, standing.facts)
    with tenant(machine.org_id):
        facts = standing.facts.model_dump(exclude={"sandboxed"})
        Machine.objects.filter(id=machine.id).update(seen_at=timezone.now(), **facts)
        _note(machine, standing)
    answer = partial(_instructions_for, machine, standing)
    return Wait([machine.id], POLL_SECONDS, lambda: not answer().are_empty, answer)


def _note(machine: Machine, standing: Standing) -> None:
    for area in WorkArea.objects.filter(machine=machine, removed_at=None, has_stopped=False):
        held = standing.areas.get(area.id)
        # The platform may have changed the row since it was read, and then this says nothing of it.
        as_read = WorkArea.objects.filter(
            id=area.id, starts=area.starts, encrypted_job=area.encrypted_job
        )
        if held and held.starts >= area.starts:
            if area.encrypted_job or not held.is_alive:
                as_read.update(encrypted_job="", has_stopped=not held.is_alive, was_started=True)
        elif not area.encrypted_job and (area.was_started or area.must_stop):
            as_read.update(has_stopped=True)


def _instructions_for(machine: Machine, standing: Standing) -> Instructions:
    with tenant(machine.org_id):
        if (now := Machine.objects.filter(id=machine.id, revoked_at=None).first()) is None:
            raise UnknownMachine(_REVOKED)
        its_own = WorkArea.objects.filter(machine=machine)
        known = {area.id: area for area in its_own.filter(id__in=standing.areas)}
        pending = list(its_own.filter(removed_at=None).exclude(encrypted_job=""))
    # One that is not known is stopped and left: after a restore, it may hold someone's work.
    unwanted = {area for area in standing.areas if area not in known or known[area].must_stop}
    return Instructions(
        start=[_start_of(area) for area in pending],
        stop=[area for area in unwanted if standing.areas[area].is_alive],
        remove=[area.id for area in known.values() if area.removed_at],
        is_draining=now.is_draining,
    )


def _start_of(area: WorkArea) -> Start:
    job = json.loads(crypto.decrypt(area.encrypted_job, bound_to=area.id))
    return Start(area=area.id, starts=area.starts, job=job)
