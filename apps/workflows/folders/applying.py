"""Making an org say what a folder says, all at once or not at all."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from apps.audit import services as audit
from apps.core.locks import lock_until_commit
from apps.core.tenancy import require_org_id
from apps.core.unit import record_refusal, unit
from apps.orgs.access import Person
from apps.projects.access import projects_for
from apps.workflows.folders.cards import apply_cards
from apps.workflows.folders.documents import BadFolder, Folder
from apps.workflows.folders.layout import Kind
from apps.workflows.folders.policies import apply_policy
from apps.workflows.folders.profiles import apply_profiles
from apps.workflows.folders.projects import ProjectSync
from apps.workflows.folders.sync import Change, Sync, Thing
from apps.workflows.language.mistakes import closest
from apps.workflows.selectors import workflows_for


@dataclass(frozen=True)
class Applied:
    dry_run: bool
    changes: list[Change]
    left_alone: list[Thing]


class _Rehearsed(Exception):
    """Rolls a dry run back."""


def apply_folder(
    *, actor: Person, files: Mapping[str, str], dry_run: bool = False, note: str = ""
) -> Applied:
    """Each change goes through its own service, so it takes the role that it takes elsewhere.

    A dry run does all the same and is rolled back. Raises `BadFolder`, with every mistake.
    """
    sync = Sync(Folder(files), actor=actor)
    try:
        with suppress(_Rehearsed), unit():
            _apply(sync, note)
            if dry_run:
                raise _Rehearsed
    except BadFolder:
        if sync.refusals and not dry_run:
            record_refusal(actor, apply_folder.__name__, sync.refusals[0])
        raise
    return Applied(dry_run, sync.changes, sorted(sync.left_alone))


def lock_folders() -> None:
    lock_until_commit(f"folders:{require_org_id()}")


def _apply(sync: Sync, note: str) -> None:
    lock_folders()
    apply_policy(sync)
    apply_profiles(sync)
    _apply_projects(sync, doubtful_cards=apply_cards(sync), note=note)
    sync.folder.raise_mistakes()
    if sync.changes:
        audit.append(sync.actor, "folder.applied", changes=len(sync.changes))


def _apply_projects(sync: Sync, *, doubtful_cards: set[str], note: str) -> None:
    visible = {each.slug: each for each in projects_for(sync.actor)}
    for slug, first in sync.folder.projects.items():
        if slug in visible:
            lock_until_commit(f"workflows:{visible[slug].id}")
            ProjectSync(sync, visible[slug], doubtful_cards=doubtful_cards, note=note).apply()
        else:
            meant = closest(slug, visible)
            advice = f"Did you mean `{meant}`?" if meant else "Make it first, or rename the folder."
            message = f"There is no project {slug}, or it is not yours to see."
            first.report((), "not_found", message, advice)
    for each in workflows_for(sync.actor):
        if not sync.folder.find(Kind.WORKFLOW, each.name, project=each.project.slug):
            sync.left_alone.append(Thing(Kind.WORKFLOW, f"{each.project}/{each.name}"))
