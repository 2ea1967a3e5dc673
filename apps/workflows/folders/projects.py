"""Bringing one project's workflows, and where they are deployed, into line with its files."""

from decimal import Decimal

from django.db.models import QuerySet

from apps.agents.selectors import card_named
from apps.projects.models import Project
from apps.workflows import library
from apps.workflows.folders.cards import name_in
from apps.workflows.folders.deployments import Budgets, deployments_in, location_of
from apps.workflows.folders.documents import Document
from apps.workflows.folders.layout import Kind, plain
from apps.workflows.folders.sync import Sync, Thing
from apps.workflows.language.actions import Dispatch
from apps.workflows.language.mistakes import suggest
from apps.workflows.models import Deployment, Revision, Workflow
from apps.workflows.selectors import deployer_of


def revision_with(text: str, workflow: Workflow) -> Revision | None:
    revisions = workflow.revisions.order_by("-number").iterator(chunk_size=20)
    return next((each for each in revisions if plain(each.source) == plain(text)), None)


class ProjectSync:
    def __init__(
        self, sync: Sync, project: Project, *, doubtful_cards: set[str], note: str
    ) -> None:
        self.sync, self.project = sync, project
        self.doubtful_cards, self.note = doubtful_cards, note
        self.environments = {each.name: each for each in project.environments.all()}
        self.documents = sync.folder.of(Kind.WORKFLOW, project=project.slug)
        self.listing = sync.folder.find(Kind.DEPLOYMENT, project=project.slug)
        self.wanted = deployments_in(self.listing) if self.listing else {}
        self.revisions: dict[Document, Revision] = {}
        self.saved: dict[Revision, Revision | None] = {}
        """Each new revision, and the one against which its diff was shown."""

    def apply(self) -> None:
        # An environment's own text is saved first, so that the main file's stays the latest.
        for document in sorted(self.documents, key=lambda each: not each.place.environment):
            if document.is_sound and self._is_of_use(document):
                with self.sync.attempt(document):
                    self.revisions[document] = self._revision_for(document)
        if self.listing:
            for name, budgets in self.wanted.items():
                self._deploy_exactly(self.listing, name, budgets)
        for each in self._deployments().exclude(workflow__name__in=self.wanted):
            self.sync.left_alone.append(self._thing_for(each.workflow.name, each.environment.name))

    def _document(self, name: str, environment: str = "") -> Document | None:
        where = {"project": self.project.slug, "environment": environment}
        return self.sync.folder.find(Kind.WORKFLOW, name, **where)

    def _deployments(self) -> QuerySet[Deployment]:
        active = Deployment.objects.filter(workflow__project=self.project, is_active=True)
        return active.select_related("workflow", "environment", "revision")

    def _thing_for(self, name: str, environment: str) -> Thing:
        return Thing(Kind.DEPLOYMENT, f"{self.project}/{name} in {environment}")

    def _is_of_use(self, document: Document) -> bool:
        name, environment = document.name, document.place.environment
        if environment and environment not in self.wanted.get(name, {}):
            if self.listing is None or self.listing.is_sound:
                message = f"deployments.yaml does not deploy {name} to {environment}."
                document.report((), "not_deployed", message, "Add it there, or remove this file.")
            return False
        return True

    def _revision_for(self, document: Document) -> Revision:
        workflow = self.project.workflows.filter(name=document.name).first()
        latest = workflow.latest if workflow else None
        if latest and plain(latest.source) == plain(document.text):
            return latest
        is_held_back = bool(document.place.environment)
        if workflow and is_held_back and (known := revision_with(document.text, workflow)):
            return known
        revision = library.save_workflow(
            actor=self.sync.actor, project=self.project, source=document.text, note=self.note
        )
        self.saved[revision] = latest
        self.sync.check_for_secrets(document)
        thing = Thing(Kind.WORKFLOW, f"{self.project}/{document.name}")
        old, detail = latest.source if latest else "", f"revision {revision.number}"
        self.sync.note("save", thing, detail, old=old, new=document.text)
        return revision

    def _deploy_exactly(self, listing: Document, name: str, budgets: Budgets) -> None:
        if (main := self._document(name)) is None:
            if all(each.graph for each in self.documents):  # Or it may be the unreadable one.
                names = [each.name for each in self.documents if not each.place.environment]
                message = f"No file in workflows/ defines `{name}`."
                advice = suggest(name, names, otherwise="Add its file.")
                listing.report((name,), "unknown_workflow", message, advice, key=True)
            return
        active = {d.environment.name: d for d in self._deployments().filter(workflow__name=name)}
        for environment, budget in budgets.items():
            document, place = self._document(name, environment) or main, (name, environment)
            if environment not in self.environments:
                message = f"{self.project} has no environment `{environment}`."
                advice = suggest(environment, self.environments)
                location = location_of(listing, *place)
                listing.report(location, "unknown_environment", message, advice, key=True)
            elif document in self.revisions:
                with self.sync.attempt(listing, location_of(listing, *place)):
                    self._deploy(document, environment, budget, active.get(environment))
        for environment in sorted(active.keys() - budgets.keys()):
            with self.sync.attempt(listing, (name,)):
                library.withdraw(actor=self.sync.actor, deployment=active[environment])
                self.sync.note("withdraw", self._thing_for(name, environment))

    def _deploy(
        self, document: Document, environment: str, budget: Decimal, current: Deployment | None
    ) -> None:
        revision = self.revisions[document]
        old = current.revision.source if current else ""
        is_there = revision not in self.saved and plain(old) == plain(revision.source)
        is_in_order = current and current.budget_usd == budget and deployer_of(current)
        if (is_there and is_in_order) or not self._has_cards(document):
            return
        library.deploy(
            actor=self.sync.actor,
            revision=revision,
            environment=self.environments[environment],
            budget_usd=budget,
        )
        detail = _terms(revision, budget)
        if current:
            detail += f", in place of {_terms(current.revision, current.budget_usd)}"
        is_shown = current is None or self.saved.get(revision) == current.revision
        texts = {} if is_shown else {"old": old, "new": revision.source}
        self.sync.note("deploy", self._thing_for(document.name, environment), detail, **texts)

    def _has_cards(self, document: Document) -> bool:
        """A card that is missing is a mistake where it is named. One that is wrong has its own."""
        assert document.graph is not None
        is_in_doubt = False
        for node in document.graph.nodes.values():
            if isinstance(node.config, Dispatch):
                if name_in(node.config.card) in self.doubtful_cards:
                    is_in_doubt = True
                    continue
                with self.sync.attempt(document, (*node.place, "card")):
                    card_named(node.config.card)
        return document.is_sound and not is_in_doubt


def _terms(revision: Revision, budget: Decimal) -> str:
    return f"revision {revision.number} at ${budget.normalize():f} a run"
