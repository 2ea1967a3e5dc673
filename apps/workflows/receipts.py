"""Issuing a run's receipt. `apps.verification.receipts` checks one."""

import hashlib
import json
from collections import Counter
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from django.db.models.fields.json import KT
from django.http import HttpResponse
from django.utils.http import content_disposition_header

from apps.audit import services as audit
from apps.audit.checkpoints import inclusion_proof, make_checkpoint
from apps.audit.models import Checkpoint, Entry
from apps.audit.search import Search, chain
from apps.audit.selectors import jwk_set
from apps.core.errors import Refusal
from apps.core.unit import records_refusals, unit
from apps.orgs.access import Person
from apps.orgs.models import User
from apps.verification.receipts import FORMAT, SEAL, sealed_parts
from apps.workflows.models import Run
from apps.workflows.selectors import run_for
from apps.workflows.trails import trail_of

MAX_DENIALS_CARRIED = 50
_CARRIED = {
    *("agent", "ask", "checks", "gate", "pull_request", "routing"),
    *("run", "session", "signoff", "tests", "ticket"),
}


@dataclass
class _Tally:
    """Every entry is counted and hashed. Only those that tell the story are carried."""

    carried: list[int] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    allowed: Counter[str] = field(default_factory=Counter)
    policies: set[str] = field(default_factory=set)
    trail: Any = field(default_factory=hashlib.sha256)

    def add(self, seq: int, entry_type: str, hex_hash: str, action: str, policy: str) -> None:
        self.counts[entry_type] += 1
        self.trail.update(bytes.fromhex(hex_hash))
        family = entry_type.partition(".")[0]
        if family == "ruling" and policy:
            self.policies.add(policy)
        if entry_type == "ruling.allowed":
            self.allowed[action] += 1
        is_an_early_denial = (
            entry_type == "ruling.denied" and self.counts[entry_type] <= MAX_DENIALS_CARRIED
        )
        if is_an_early_denial or family in _CARRIED:
            self.carried.append(seq)

    def as_sealed(self) -> dict[str, Any]:
        return {
            "counts": dict(self.counts),
            "allowed": dict(self.allowed),
            "policies": sorted(self.policies),
            "trail": self.trail.hexdigest(),
        }


@records_refusals
def issue_receipt(*, actor: Person, run_id: UUID) -> dict[str, Any]:
    """The first call seals it. Later ones give the same, unless a name or a key has changed."""
    run = run_for(actor, run_id)
    tally = _tally_up_to_the_merge(run)
    while True:
        receipt = _receipt(actor, run, tally)
        if receipt["keys"] == jwk_set():  # Or a key that it lacks may have signed a part.
            return receipt


def _receipt(actor: Person, run: Run, tally: _Tally) -> dict[str, Any]:
    entries = [entry.as_exported() for entry in chain().filter(seq__in=tally.carried)]
    parts: dict[str, Any] = {"names": _names(run, entries), "keys": jwk_set(), "entries": entries}
    seal = _seal(actor, run, {"run": str(run.id), **sealed_parts(**parts), **tally.as_sealed()})
    holding_it = Checkpoint.objects.filter(org=run.org_id, size__gte=seal.seq).order_by("size")
    checkpoint = holding_it.first() or make_checkpoint()
    return {
        "format": FORMAT,
        **parts,
        "seal": seal.as_exported(),
        "checkpoint": checkpoint.note,
        "proof": inclusion_proof(seal.seq, size=checkpoint.size).as_json(),
    }


def download_of(receipt: dict[str, Any]) -> HttpResponse:
    name = f"receipt-{receipt['seal']['data']['run'][:8]}.json"
    headers = {"Content-Disposition": content_disposition_header(as_attachment=True, filename=name)}
    text = json.dumps(receipt, separators=(",", ":"))
    return HttpResponse(f"{text}\n", "application/json", headers=headers)


def _tally_up_to_the_merge(run: Run) -> _Tally:
    merge = chain().filter(subject=str(run.id), type="pull_request.merged").first()
    if merge is None:
        then = "ended with no merge" if run.ended_at else f"is {run.status}. Ask once it has merged"
        raise Refusal("not_merged", f"Only a merge has a receipt, and this run {then}.")
    entries = Search(trails=[trail_of(run)]).entries().filter(seq__lte=merge.seq)
    tally = _Tally()
    for row in entries.values_list("seq", "type", "hash", KT("data__action"), KT("data__policy")):
        tally.add(*row)
    return tally


def _names(run: Run, entries: list[dict[str, Any]]) -> dict[str, Any]:
    """Words for the chain's ids. They reach the chain only as a digest, in the seal."""
    actors = (entry["actor"].partition(":") for entry in entries)
    users = User.objects.filter(id__in={key for kind, _, key in actors if kind == "user"})
    return {
        "ticket": run.ticket.name,
        "title": run.title,
        "workflow": run.revision.name,
        "repository": run.repository.name,
        "base_branch": run.base_branch,
        "people": {Person(user, None).label: user.username for user in users.order_by("id")},
    }


def _seal(actor: Person, run: Run, data: dict[str, Any]) -> Entry:
    seals = chain().filter(subject=str(run.id), type=SEAL, data=data)
    if not seals.exists():
        with unit():
            audit.append(actor, SEAL, **data)
    return seals[0]
