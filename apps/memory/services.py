"""Writing to memory: what is learnt from work, and what people make of it."""

import secrets
from dataclasses import dataclass
from uuid import UUID, uuid4

from django.contrib.postgres.search import SearchVector
from django.db.models import Value
from django.utils import timezone

from apps.audit import services as audit
from apps.core.errors import Invalid, NotFound, Refusal
from apps.core.locks import lock_until_commit
from apps.core.text import digest, one_line
from apps.core.unit import unit_of_work
from apps.memory import search, vectors
from apps.memory.code import is_a_path
from apps.memory.models import (
    MAX_CITED,
    MAX_TEXT_CHARACTERS,
    Citation,
    MemorySettings,
    Observation,
    Source,
    Trial,
)
from apps.memory.selectors import settings_of
from apps.memory.wording import fingerprint, says_the_same, terms_of
from apps.orgs.access import Person
from apps.orgs.configuration import save_configuration
from apps.orgs.selectors import secret_values
from apps.profiles.selectors import profile_named
from apps.projects.access import require_role
from apps.projects.models import Role
from apps.runner.redaction import Redactor
from apps.tickets.models import Ticket

MAX_PINNED = 20


@dataclass(frozen=True)
class Occasion:
    """When something was observed. `id` is the same each time that the news of it is repeated."""

    id: UUID
    session_id: UUID | None = None
    run_id: UUID | None = None


@unit_of_work
def learn(observation: Observation, occasion: Occasion) -> Observation | None:
    """Keep it, or count it towards one that says the same. None if a person has deleted it."""
    _lock(observation.project_id)
    _make_fit(observation)
    mark = fingerprint(observation.text)
    alike = Citation.objects.filter(project_id=observation.project_id, fingerprint=mark)
    if repeated := alike.filter(occasion=occasion.id).first():
        return repeated.observation
    is_a_persons = observation.source == Source.PERSON
    if not is_a_persons and (before := alike.last()):
        kept = before.observation and _merge(observation, into=before.observation)
    elif twin := _twin_of(observation):
        kept = _merge(observation, into=twin)
    else:
        kept = _store(observation)
    if kept:
        _cite(kept, mark, occasion)
    return kept


def _lock(project_id: UUID) -> None:
    lock_until_commit(f"memory:{project_id}")


def _make_fit(observation: Observation) -> None:
    redact = Redactor(secret_values())
    observation.text = one_line(redact(observation.text), MAX_TEXT_CHARACTERS)
    observation.about = one_line(redact(observation.about))
    observation.paths = [path for path in observation.paths if redact(path) == path]
    observation.entities = [name for name in observation.entities if redact(name) == name]


def _twin_of(observation: Observation) -> Observation | None:
    matches = search.by_text(observation.project_id, observation.text)
    near = Observation.objects.filter(id__in=matches).order_by("created_at")
    return next((each for each in near if says_the_same(each.text, observation.text)), None)


def _merge(new: Observation, *, into: Observation) -> Observation:
    """Only a person's words replace those that are kept, and never another person's."""
    into.times_seen += 1
    into.is_unmerged &= new.is_unmerged
    into.is_pinned |= new.is_pinned
    if new.source == Source.PERSON != into.source:
        into.source, into.author, into.kind, into.text = new.source, new.author, new.kind, new.text
    if new.paths and into.gone_since:
        into.repository, into.paths, into.entities = new.repository, new.paths, new.entities
        into.gone_since = None
    return _store(into)


def _store(observation: Observation) -> Observation:
    words = " ".join(terms_of(observation.passage))
    observation.terms = SearchVector(Value(words), config="english")
    observation.updated_at, observation.is_embedded = timezone.now(), False
    observation.save()
    vectors.ask_for_a_vector()
    return observation


def _cite(observation: Observation, mark: str, occasion: Occasion) -> None:
    observation.citations.create(
        project_id=observation.project_id,
        fingerprint=mark,
        occasion=occasion.id,
        session_id=occasion.session_id,
        run_id=occasion.run_id,
    )


def credit_merge(run_id: UUID) -> None:
    Observation.objects.filter(citations__run_id=run_id, is_unmerged=True).update(is_unmerged=False)


def require_writable(observation: Observation) -> None:
    """What is written on purpose is refused if it does not fit, and never cut short."""
    text, paths = observation.text, observation.paths
    if len(text) > MAX_TEXT_CHARACTERS or not one_line(text):
        limit = f"An observation has 1 to {MAX_TEXT_CHARACTERS} characters."
        raise Invalid("invalid", f"{limit} Write one for each point.")
    if len(paths) > MAX_CITED or not all(map(is_a_path, paths)):
        limit = f"Give at most {MAX_CITED} paths"
        raise Invalid("invalid", f"{limit}, each from the repository's root, as in src/tax.py.")


@unit_of_work
def add_observation(observation: Observation, *, actor: Person) -> Observation:
    require_role(actor, observation.project_id, Role.MEMBER, "add to its memory")
    require_writable(observation)
    _lock(observation.project_id)
    _require_room_to_pin(observation)
    observation.source, observation.author = Source.PERSON, actor.membership
    kept = learn(observation, Occasion(uuid4()))
    assert kept is not None
    audit.append(actor, "observation.created", id=kept.id, text=digest(kept.text))
    return kept


@unit_of_work
def amend_observation(
    observation_id: UUID,
    *,
    actor: Person,
    text: str | None = None,
    kind: str | None = None,
    paths: list[str] | None = None,
    is_pinned: bool | None = None,
) -> Observation:
    """Correct it or pin it. Once a person has rewritten it, it is that person's word."""
    kept = _locked(observation_id, actor, "change its memory")
    given = {"text": text, "kind": kind, "paths": paths, "is_pinned": is_pinned}
    changes = {name: new for name, new in given.items() if new not in (None, getattr(kept, name))}
    if not changes:
        return kept
    for name, value in changes.items():
        setattr(kept, name, value)
    require_writable(kept)
    _require_room_to_pin(kept)
    if "text" in changes:
        kept.source, kept.author, kept.is_unmerged = Source.PERSON, actor.membership, False
        kept.entities = [name for name in kept.entities if name in kept.text]
    if "paths" in changes:
        kept.entities, kept.gone_since = [], None
    _make_fit(kept)
    audit.append(
        actor, "observation.changed", id=kept.id, fields=list(changes), text=digest(kept.text)
    )
    return _store(kept)


@unit_of_work
def delete_observation(observation: Observation, *, actor: Person) -> None:
    kept = _locked(observation.id, actor, "delete from its memory")
    audit.append(actor, "observation.deleted", id=kept.id, text=digest(kept.text))
    kept.delete()


def _locked(observation_id: UUID, actor: Person, to: str) -> Observation:
    row = Observation.objects.filter(id=observation_id)
    if project_id := row.values_list("project_id", flat=True).first():
        require_role(actor, project_id, Role.MEMBER, to)
        _lock(project_id)
    if (observation := row.select_for_update().first()) is None:
        raise NotFound("observation")
    return observation


def _require_room_to_pin(observation: Observation) -> None:
    others = Observation.objects.filter(project_id=observation.project_id, is_pinned=True)
    if observation.is_pinned and others.exclude(id=observation.id).count() >= MAX_PINNED:
        raise Refusal("too_many_pins", f"A project pins at most {MAX_PINNED}. Unpin one first.")


@unit_of_work
def save_settings(chosen: MemorySettings, *, actor: Person) -> MemorySettings:
    require_role(actor, chosen.project_id, Role.ADMIN, "change its memory's settings")
    if chosen.profile and profile_named(chosen.profile) is None:
        raise Invalid("invalid", f"There is no profile {one_line(chosen.profile)!r}. Add it first.")
    return save_configuration(chosen, actor=actor)


def draw_lot(ticket: Ticket, project_id: UUID) -> None:
    """Call this as a run starts. A ticket that has run before may have been given notes."""
    chosen = settings_of(project_id)
    if chosen.is_on and (percent := chosen.holdout_percent) and not ticket.runs.exists():
        is_held_out = secrets.randbelow(100) < percent
        Trial.objects.create(
            project_id=project_id, ticket=ticket, percent=percent, is_held_out=is_held_out
        )
