"""The files of a folder, each with the mistakes that have been found in it."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from apps.core.errors import Invalid, Problem
from apps.core.text import one_line, storable
from apps.workflows.folders import layout
from apps.workflows.folders.layout import Kind, Place
from apps.workflows.language.compiler import draft
from apps.workflows.language.graph import Graph
from apps.workflows.language.mistakes import BadFile, Mistake
from apps.workflows.language.source import Location, Source


class Document:
    def __init__(self, path: str, text: str) -> None:
        self.path, self.text = path, text
        self.place = layout.place_of(path)
        self.graph: Graph | None = None
        self.source = Source("")
        try:
            self._read()
        except BadFile as unreadable:
            self.source.mistakes = unreadable.mistakes
        self.name = self._name()

    def _read(self) -> None:
        if self.place.kind == Kind.STRAY:
            self.report((), "misplaced", "This file has no place in the folder.", layout.ADVICE)
        elif self.place.kind == Kind.WORKFLOW:
            self.graph, self.source = draft(self.text)
        elif self.place.kind != Kind.POLICY:
            self.source = Source(self.text, noun=self.place.kind)

    def _name(self) -> str:
        """Of what it defines. That is the file's own name, unless the file says otherwise."""
        if self.graph:
            return one_line(self.graph.name, 100) or self.place.stem
        is_a_row = self.place.kind in (Kind.CARD, Kind.PROFILE)
        name = self.source.data.get("name") if is_a_row and self.is_a_mapping else None
        return name if name and isinstance(name, str) else self.place.stem

    @property
    def is_a_mapping(self) -> bool:
        return isinstance(self.source.data, dict)

    @property
    def is_sound(self) -> bool:
        return not self.source.mistakes

    @property
    def mistakes(self) -> list[Mistake]:
        try:
            self.source.raise_mistakes()
        except BadFile as bad:
            return bad.mistakes
        return []

    def report(
        self, location: Location, code: str, message: str, suggestion: str, *, key: bool = False
    ) -> None:
        self.source.report(location, code, message, suggestion, key=key)

    def report_at(self, offset: int, code: str, message: str, suggestion: str) -> None:
        before = self.text[:offset].removeprefix("\ufeff").split("\n")
        mistake = Mistake(len(before), len(before[-1]) + 1, code, message, suggestion)
        self.source.mistakes.append(mistake)

    def report_problem(self, location: Location, problem: Problem) -> None:
        """A problem's last sentence is the next step."""
        message, stop, advice = problem.message.rpartition(". ")
        said = (f"{message}.", advice) if stop else (problem.message, "")
        self.report(location, problem.code, *said)


class BadFolder(Invalid):
    """All the mistakes in all the files."""

    def __init__(self, documents: list[Document]) -> None:
        self.mistakes = [
            {"file": each.path, **asdict(mistake)}
            for each in documents
            for mistake in each.mistakes
        ]
        count = "a mistake" if len(self.mistakes) == 1 else f"{len(self.mistakes)} mistakes"
        super().__init__("bad_folder", f"The folder has {count}, so nothing was changed.")

    def as_json(self) -> dict[str, Any]:
        return super().as_json() | {"mistakes": self.mistakes}


class Folder:
    def __init__(self, files: Mapping[str, str]) -> None:
        _require_limits(files)
        self.documents = [Document(storable(path), files[path]) for path in sorted(files)]
        self._defined: dict[tuple[Place, str], Document] = {}
        for each in self.documents:
            if each.place.kind != Kind.STRAY:
                self._define(each)

    def _define(self, document: Document) -> None:
        place = Place(document.place.kind, "", document.place.project, document.place.environment)
        if (first := self._defined.setdefault((place, document.name), document)) is not document:
            message = f"{first.path} defines the same {place.kind}."
            document.report((), "duplicate_name", message, "Keep one, or give one another name.")

    def find(
        self, kind: Kind, name: str = "", *, project: str = "", environment: str = ""
    ) -> Document | None:
        return self._defined.get((Place(kind, "", project, environment), name))

    def of(self, kind: Kind, *, project: str = "") -> list[Document]:
        documents = self._defined.values()
        return [d for d in documents if (d.place.kind, d.place.project) == (kind, project)]

    @property
    def projects(self) -> dict[str, Document]:
        """Each slug, with the first of its files."""
        documents = (each for each in reversed(self.documents) if each.place.project)
        return dict(sorted({each.place.project: each for each in documents}.items()))

    def raise_mistakes(self) -> None:
        if unsound := [each for each in self.documents if not each.is_sound]:
            raise BadFolder(unsound)


def _require_limits(files: Mapping[str, str]) -> None:
    characters = sum(map(len, files.values()))
    if len(files) > layout.MAX_FILES or characters > layout.MAX_FOLDER_CHARACTERS:
        raise Invalid(
            "too_large",
            f"A folder holds at most {layout.MAX_FILES} files and "
            f"{layout.MAX_FOLDER_CHARACTERS:,} characters. Split it into several.",
        )
    if any(len(path) > layout.MAX_PATH_CHARACTERS for path in files):
        message = f"A file's path has at most {layout.MAX_PATH_CHARACTERS} characters."
        raise Invalid("too_large", f"{message} Shorten it.")
