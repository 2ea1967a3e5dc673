"""Taking in a session's work. A command can write what no ruling saw, so its paths are judged."""

import posixpath
import re
from typing import IO
from uuid import UUID

from apps.core.errors import Invalid
from apps.core.queries import one_or_none
from apps.core.text import storable
from apps.core.unit import unit
from apps.policy.judge import judge
from apps.policy.paths import is_ci, is_secret
from apps.policy.selectors import policy_in_force
from apps.repos.mirror import Mirror
from apps.runner.protocol import Checkout, ToolCall
from apps.sessions.models import Answer, Ask, Session
from apps.sessions.selectors import SessionOver, caller_of
from apps.sessions.services import hold

MAX_CHANGED_FILES = 200_000
MAX_GUARDED_FILES = 1000


def accept_delivery(session_id: UUID, bundle: IO[bytes]) -> list[str]:
    """Returns the paths that need a ruling first. While there are any, nothing is delivered."""
    if (session := one_or_none(Session.objects.filter(id=session_id, ended_at=None))) is None:
        raise SessionOver
    if not session.context.commit_message:
        raise Invalid("no_delivery", "Only a development session delivers work.")
    checkout, mirror = Checkout(**session.context.checkout), Mirror(session.repository)
    parents = [commit for commit in (checkout.commit, checkout.merge) if commit]
    commit = mirror.import_bundle(bundle, parents=parents)
    guarded = _agents_doing(mirror, checkout, commit)
    if unruled := guarded and _unruled(session, sorted(guarded)):
        return unruled
    with unit():
        held = hold(session.id)
        held.delivered_sha = commit
        held.save(update_fields=["delivered_sha"])
    return []


def _agents_doing(mirror: Mirror, checkout: Checkout, commit: str) -> set[str]:
    """What a merge brings in from one side is not. To drop what the base brings in is."""
    changed = _guarded_paths(mirror, checkout.commit, commit)
    if not checkout.merge:
        return changed
    fork = mirror.fork_point(checkout.commit, checkout.merge)
    from_the_branch = _guarded_paths(mirror, fork, checkout.commit) - changed
    return _guarded_paths(mirror, checkout.merge, commit) - from_the_branch


def _guarded_paths(mirror: Mirror, parent: str, commit: str) -> set[str]:
    """To delete a secret file is no harm."""
    changes = mirror.changed_files(parent, commit, limit=MAX_CHANGED_FILES + 1)
    if len(changes) > MAX_CHANGED_FILES:
        said = f"It changes more than {MAX_CHANGED_FILES:,} files."
        raise Invalid("too_many_files", f"{said} Add what is generated to .gitignore.")
    paths = {path for each in changes for path in (each.old_path, each.new_path) if is_ci(path)}
    return set(map(storable, paths | {c.new_path for c in changes if is_secret(c.new_path)}))


def _unruled(session: Session, paths: list[str]) -> list[str]:
    if len(paths) > MAX_GUARDED_FILES:
        said = f"It changes more than {MAX_GUARDED_FILES:,} secret files and files of CI."
        raise Invalid("too_many_files", f"{said} Add what is generated to .gitignore.")
    caller, policy = caller_of(session.id), policy_in_force(session.project_id)
    consents = list(session.asks.filter(answer=Answer.ALLOWED))

    def needs_a_ruling(path: str) -> bool:
        judgement = judge(caller, ToolCall("file.write", path), policy=policy, during_setup=False)
        covering = (ask for ask in consents if set(judgement.rules) <= set(ask.rules))
        was_seen = judgement.ask_seconds and any(_names(ask, path) for ask in covering)
        return not (judgement or was_seen)

    return list(filter(needs_a_ruling, paths))


def _names(ask: Ask, path: str) -> bool:
    if ask.action.startswith("file."):
        return posixpath.normpath(ask.target) == path
    return bool(re.search(rf"(?<![\w./-])(?:\./)?{re.escape(path)}(?![\w./-])", ask.target))
