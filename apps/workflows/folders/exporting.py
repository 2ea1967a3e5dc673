"""What an org has, as the files that would make it so."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count, groupby

from apps.core.errors import Invalid
from apps.core.unit import unit
from apps.orgs.access import Person
from apps.orgs.selectors import secret_values
from apps.policy.models import PolicyRevision
from apps.policy.selectors import policy_in_force
from apps.runner.redaction import Redactor
from apps.workflows.folders.applying import lock_folders
from apps.workflows.folders.cards import card_file, own_cards
from apps.workflows.folders.deployments import Budgets, deployments_file
from apps.workflows.folders.documents import Document, Folder
from apps.workflows.folders.layout import Kind, plain, stem_for
from apps.workflows.folders.policies import parts_of
from apps.workflows.folders.profiles import own_profiles, profile_file
from apps.workflows.folders.projects import revision_with
from apps.workflows.models import Workflow
from apps.workflows.selectors import workflows_for


@dataclass(frozen=True)
class Exported:
    files: dict[str, str]
    obsolete: list[str]
    """Applying one would bring back old rules, or an old revision. Its text is stored."""
    left_alone: list[str]


def export_folder(*, actor: Person, files: Mapping[str, str]) -> Exported:
    """All that the actor may see.

    `files` is what the folder holds now. A thing keeps the file that it has there, and takes none
    that holds something else.
    """
    export = _Export(Folder(files))
    with unit():
        lock_folders()
        export.add_org()
        workflows = workflows_for(actor).order_by("project__slug", "name")
        for slug, own in groupby(workflows, lambda each: each.project.slug):
            export.add_project(slug, list(own))
    _require_no_secret(export.files)
    others = {each.path for each in export.folder.documents} - {*export.files, *export.obsolete}
    return Exported(export.files, export.obsolete, sorted(others))


def _require_no_secret(files: dict[str, str]) -> None:
    secrets = Redactor(secret_values()).pattern
    if holding := [path for path, text in files.items() if secrets.search(text)]:
        raise Invalid(
            "holds_a_secret",
            f"A secret's value would be written to {', '.join(holding[:5])}. "
            "Take it out of what is stored, and export again.",
        )


def _as_written(text: str, written: Document | None) -> str:
    return written.text if written and plain(written.text) == plain(text) else text


class _Export:
    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.files: dict[str, str] = {}
        self.obsolete: list[str] = []
        self._taken = {each.path.lower() for each in folder.documents}

    def add_org(self) -> None:
        for name, text in parts_of(plain(policy_in_force().org.text)).items():
            written = self.folder.find(Kind.POLICY, name)
            self.files[f"policies/{name}.cedar"] = _as_written(text, written)
        published = PolicyRevision.objects.filter(project=None).values_list("text", flat=True)
        self.obsolete += [
            each.path
            for each in self.folder.of(Kind.POLICY)
            if each.path not in self.files
            and any(plain(each.text) in parts_of(plain(text)).values() for text in published)
        ]
        for profile in own_profiles():
            written = self.folder.find(Kind.PROFILE, profile.name)
            path = self._path(written, f"profiles/{stem_for(profile.name)}")
            self.files[path] = profile_file(profile, written)
        for card in own_cards():
            written = self.folder.find(Kind.CARD, card.name)
            path = self._path(written, f"cards/{stem_for(card.name)}")
            self.files[path] = card_file(card, written)

    def add_project(self, slug: str, workflows: list[Workflow]) -> None:
        deployed = {each.name: self._add_workflow(slug, each) for each in workflows}
        written = self.folder.find(Kind.DEPLOYMENT, project=slug)
        path = written.path if written else f"projects/{slug}/deployments.yaml"
        self.files[path] = deployments_file(deployed, written)

    def _add_workflow(self, slug: str, workflow: Workflow) -> Budgets:
        active = workflow.deployments.filter(is_active=True).order_by("environment__name")
        deployments = list(active.select_related("environment", "revision"))
        texts = {"": (latest := workflow.latest.source)} | {
            each.environment.name: each.revision.source
            for each in deployments
            if plain(each.revision.source) != plain(latest)
        }
        stem = f"projects/{slug}/workflows/{stem_for(workflow.name)}"
        for name, text in texts.items():
            written = self.folder.find(Kind.WORKFLOW, workflow.name, project=slug, environment=name)
            self.files[self._path(written, stem, name and f"@{name}")] = _as_written(text, written)
        self.obsolete += [
            each.path
            for each in self.folder.of(Kind.WORKFLOW, project=slug)
            if each.name == workflow.name
            and each.place.environment not in texts
            and revision_with(each.text, workflow)
        ]
        return {each.environment.name: each.budget_usd for each in deployments}

    def _path(self, written: Document | None, stem: str, tail: str = "") -> str:
        if written:
            return written.path
        paths = (f"{stem}{f'-{n}' if n > 1 else ''}{tail}.yaml" for n in count(1))
        path = next(each for each in paths if each.lower() not in self._taken)
        self._taken.add(path.lower())
        return path
