"""The files and names that an observation is about, and whether a commit still has them."""

import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from django.utils import timezone

from apps.memory.models import MAX_CITED, Observation
from apps.repos.git import GitError, git
from apps.repos.mirror import Mirror
from apps.repos.models import Repository

_PATH = re.compile(r"[\w@.-]+(?:/[\w@.-]+)*\.\w+|[\w@.-]+(?:/[\w@.-]+)+")
_NAME = re.compile(r"`(?:\w+\.)*(\w+)(?:\(\))?`|\b(\w+_\w+|[A-Za-z][a-z0-9]+[A-Z]\w+)\b(?!\.\w)")


def is_a_path(text: str) -> bool:
    """Inside a repository, and spelt as git spells it."""
    is_plain = all(part not in ("", ".", "..") for part in text.split("/"))
    return is_plain and text.isprintable() and len(text) <= 300


@dataclass(frozen=True)
class Tree:
    repository: Repository
    commit: str

    def files_among(self, paths: Iterable[str]) -> set[str]:
        if not (wanted := sorted(set(filter(is_a_path, paths)))):
            return set()
        listing = self._git("ls-tree", "-z", "-t", "--name-only", self.commit, "--", *wanted)
        return set(listing.split("\0")).intersection(wanted)

    def names_among(self, names: Collection[str], paths: Collection[str]) -> set[str]:
        if not (names and paths):
            return set()
        patterns = [f"-e{name}" for name in names]
        with suppress(GitError):  # grep fails when it finds nothing.
            return set(self._git("grep", "-IFwoh", *patterns, self.commit, "--", *paths).split())
        return set()

    def _git(self, *arguments: str) -> str:
        return git(Mirror(self.repository).path, "--literal-pathspecs", *arguments)


def cited_in(text: str, tree: Tree, *, at_hand: Sequence[str]) -> tuple[list[str], list[str]]:
    """The files that it names, or else those at hand, and the names of theirs that it uses."""
    mentioned = _PATH.findall(text)
    real = tree.files_among([*mentioned, *at_hand])
    present = [path for path in at_hand if path in real]
    named = [path for path in mentioned if path in real]
    named += [path for path in present if path.rpartition("/")[2] in mentioned]
    paths = list(dict.fromkeys(named or present))[:MAX_CITED]
    names = [quoted or bare for quoted, bare in _NAME.findall(text)]
    return paths, sorted(tree.names_among(names, paths))[:MAX_CITED]


def look_for_their_code(observations: Iterable[Observation], tree: Tree) -> None:
    """Note which have lost their code, and which have it back. If git fails, nothing changes."""
    cited = [o for o in observations if o.paths and o.repository_id in (None, tree.repository.id)]
    try:
        files = tree.files_among(path for each in cited for path in each.paths)
    except GitError:
        return
    holders = files.intersection(path for each in cited if each.entities for path in each.paths)
    names = tree.names_among({name for each in cited for name in each.entities}, holders)
    for each in cited:
        has_lost_its_names = bool(each.entities) and names.isdisjoint(each.entities)
        is_gone = files.isdisjoint(each.paths) or has_lost_its_names
        if is_gone != bool(each.gone_since):
            each.gone_since = timezone.now() if is_gone else None
            Observation.objects.filter(id=each.id).update(gone_since=each.gone_since)
