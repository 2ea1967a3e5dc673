"""An org has one policy. A folder may hold it as several files, which comments keep apart."""

import re
from collections.abc import Mapping

from apps.core.text import storable
from apps.policy.mistakes import MAX_POLICY_CHARACTERS, mistakes_in
from apps.policy.models import PolicyRevision
from apps.policy.selectors import policy_in_force
from apps.policy.services import publish_policy
from apps.workflows.folders.documents import Document
from apps.workflows.folders.layout import POLICY_STEM, Kind, plain
from apps.workflows.folders.sync import Sync, Thing

FIRST = "org"
"""The file that needs no comment, so that a policy written elsewhere is exported as it stands."""

_POLICY = Thing(Kind.POLICY, FIRST)
_HEADING = re.compile(rf"\n// policies/({POLICY_STEM})\.cedar\n")


def joined(parts: Mapping[str, str]) -> str:
    others = sorted(parts.keys() - {FIRST})
    return parts.get(FIRST, "") + "".join(f"\n// policies/{n}.cedar\n{parts[n]}" for n in others)


def parts_of(policy: str) -> dict[str, str]:
    first, *rest = _HEADING.split(policy)
    parts = ({FIRST: first} if first else {}) | dict(zip(rest[::2], rest[1::2], strict=True))
    return parts if joined(parts) == policy else {FIRST: policy}


def apply_policy(sync: Sync) -> None:
    documents, old = sync.folder.of(Kind.POLICY), plain(policy_in_force().org.text)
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
    for mistake in mistakes_in(storable(document.text)):
        document.report_at(mistake.offset, "bad_policy", mistake.message, "Correct this rule.")
