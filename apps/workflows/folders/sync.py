"""What the parts of one application of a folder share: who asks, and what has changed so far."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from apps.core.errors import Problem, Refusal
from apps.core.unit import unit
from apps.orgs.access import Person
from apps.orgs.selectors import secret_values
from apps.runner.redaction import Redactor
from apps.workflows.folders.documents import Document, Folder
from apps.workflows.folders.layout import Kind
from apps.workflows.language.source import Location
from apps.workflows.library import diff_of_texts


@dataclass(frozen=True, order=True)
class Thing:
    kind: Kind
    name: str


@dataclass(frozen=True)
class Change:
    action: str
    kind: Kind
    name: str
    detail: str
    diff: str


class Sync:
    def __init__(self, folder: Folder, *, actor: Person) -> None:
        self.folder, self.actor = folder, actor
        self.changes: list[Change] = []
        self.left_alone: list[Thing] = []
        self.refusals: list[Refusal] = []
        self._redact = Redactor(secret_values())

    @contextmanager
    def attempt(self, document: Document, location: Location = ()) -> Iterator[None]:
        """What a service turns down is a mistake in the file. The other files are still tried."""
        try:
            with unit():
                yield
        except Problem as problem:
            document.report_problem(location, problem)
            if isinstance(problem, Refusal):
                self.refusals.append(problem)

    def note(
        self, action: str, thing: Thing, detail: str = "", *, old: str = "", new: str = ""
    ) -> None:
        diff = diff_of_texts(self._redact(old), self._redact(new), "before", "after")
        self.changes.append(Change(action, thing.kind, thing.name, detail, diff))

    def check_for_secrets(self, document: Document) -> None:
        """Only once the actor has been allowed to save it, or anyone could try guesses here."""
        if found := self._redact.pattern.search(document.text):
            advice = "Name the secret in its place, and change the secret if this was pushed."
            document.report_at(found.start(), "holds_a_secret", "This is a secret's value.", advice)
