"""An org has one policy. A folder may hold it as several files, which comments keep apart."""

import re
from collections.abc import Iterator, Mapping
from itertools import islice

from apps.core.text import storable
from apps.policy.judge import mistakes_in
from apps.policy.models import MAX_POLICY_CHARACTERS, PolicyRevision
from apps.policy.selectors import policy_in_force
from apps.policy.services import publish_policy
from apps.workflows.folders.documents import Document
from apps.workflows.folders.layout import POLICY_STEM, Kind, plain
from apps.workflows.folders.sync import Sync, Thing
from apps.workflows.language.mistakes import MAX_REPORTED

FIRST = "org"
"""The file that needs no comment, so that a policy written elsewhere is exported as it stands."""

_POLICY = Thing(Kind.POLICY, FIRST)
_HEADING = re.compile(rf"\n// policies/({POLICY_STEM})\.cedar\n")
_STATEMENT = re.compile(r'(?:\s|//[^\n]*)*+((?:"(?:\\.|[^"\\])*+"?|//[^\n]*|[^;])*+;?)')


def joined(parts: Mapping[str, str]) -> str:
    others = sorted(parts.keys() - {FIRST})
    return parts.get(FIRST, "") + "".join(f"\n// policies/{n}.cedar\n{parts[n]}" for n in others)


def parts_of(policy: str) -> dict[str, str]:
    first, *rest = _HEADING.split(policy)
    parts = ({FIRST: first} if first else {}) | dict(zip(rest[::2], rest[1::2], strict=True))
    return parts if joined(parts) == policy else {FIRST: policy}


def apply_policy(sync: Sync) -> None:
    documents, old = sync.folder.of(Kind.POLICY), plain(policy_in_force())
    if not documents:
        sync.left_alone += [_POLICY] if old else []
        return
    if (new := joined({each.name: _text_of(each) for each in documents})) == old:
        return
    if len(new) <= MAX_POLICY_CHARACTERS:
        for each in documents:
            _check(each)
    if all(each.is_sound for each in documents):
        with sync.attempt(documents[0]):
            revision = publish_policy(PolicyRevision(text=new), actor=sync.actor)
            sync.note("save", _POLICY, f"revision {revision.number}", old=old, new=new)
            for each in documents:
                sync.check_for_secrets(each)


def _text_of(document: Document) -> str:
    return storable(plain(document.text))


def _check(document: Document) -> None:
    if whole := mistakes_in(_text_of(document)):
        found = list(islice(_mistakes_by_statement(storable(document.text)), MAX_REPORTED))
        for offset, said in found or [(0, whole[0])]:
            document.report_at(offset, "bad_policy", f"{said.rstrip('.')}.", "Correct this rule.")


def _mistakes_by_statement(text: str) -> Iterator[tuple[int, str]]:
    """Cedar says what is wrong but not where, so it is asked about one statement at a time."""
    for statement in _STATEMENT.finditer(text, int(text.startswith("\ufeff"))):
        if statement[1] and (mistakes := mistakes_in(statement[1])):
            yield statement.start(1), re.sub(r"^for policy `\w+`, ", "", mistakes[0])
