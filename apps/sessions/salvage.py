"""Saving work that its session did not deliver, before the work area goes.

It is kept as a commit in the mirror, for a person to look at. No run ever takes it up, since no
ruling has seen its paths.
"""

import logging
from datetime import timedelta
from typing import IO
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from apps.audit import services as audit
from apps.core import crypto
from apps.core.actors import SYSTEM
from apps.core.errors import Problem, Unavailable
from apps.core.tenancy import across_orgs, tenant
from apps.core.text import digest, one_line
from apps.core.unit import unit
from apps.orgs.selectors import secret_values
from apps.pools.contract import providers
from apps.pools.models import WorkArea
from apps.repos.mirror import Mirror
from apps.runner.protocol import RUNNER_TOKEN_PREFIX, Checkout
from apps.runner.redaction import Redactor
from apps.sessions.jobs import salvage_job_for
from apps.sessions.models import Session
from apps.sessions.selectors import SessionOver
from apps.sessions.services import redact

MAX_PATCH_BYTES = 64 * 2**20
_FIRST_RETRY = timedelta(minutes=15)
_LONGEST_RETRY = timedelta(days=1)
_AT_ONCE = 4

logger = logging.getLogger(__name__)


def _unsaved() -> QuerySet[WorkArea]:
    return WorkArea.objects.filter(removed_at=None, save_after__isnull=False)


def save_undelivered_work() -> None:
    with across_orgs("find work to save"):
        due = _unsaved().filter(save_after__lte=timezone.now()).select_related("pool", "machine")
        areas = [area for area in due if not (area.machine and area.machine.state == "away")]
    tries = 0
    for area in areas:
        if area.pool.obstacle or tries == _AT_ONCE:
            continue
        try:
            with tenant(area.org_id):
                tries += _send_a_runner_to(area)
        except (OSError, Unavailable) as error:
            tries += 1
            logger.warning("The work in area %s could not be saved yet: %s", area.id, error)


def _send_a_runner_to(area: WorkArea) -> bool:
    """False while the last one lives, or a daemon that never stops it would hold up every org."""
    provider = providers[area.pool.provider]
    if provider.is_alive(area):
        provider.stop(area)
        return False
    token, token_hash = crypto.mint_token(RUNNER_TOKEN_PREFIX)
    retry_at = timezone.now() + min(_FIRST_RETRY * 2 ** min(area.starts - 1, 10), _LONGEST_RETRY)
    unchanged = _unsaved().filter(id=area.id, starts=area.starts)
    area.starts += 1
    if unchanged.update(starts=area.starts, salvage_token_hash=token_hash, save_after=retry_at):
        provider.start(area, salvage_job_for(Session.objects.get(work_area=area), token))
    return True


def owner_of_salvage(token: str) -> tuple[UUID, UUID]:
    """The org and the work area that a token was made for."""
    with across_orgs("look up a salvage token"):
        found = _unsaved().filter(salvage_token_hash=digest(token))
        if owner := found.values_list("org_id", "id").first():
            return owner
    raise SessionOver


def accept_salvage(area_id: UUID, bundle: IO[bytes]) -> None:
    session = Session.objects.get(work_area=area_id)
    checkout, mirror = Checkout(**session.context.checkout), Mirror(session.repository)
    commit = mirror.import_bundle(
        bundle, parents=[*filter(None, [checkout.commit, checkout.merge])]
    )
    saved = "" if mirror.same_files(checkout.commit, commit) else commit
    with unit():
        is_news = _unsaved().filter(id=area_id).update(saved_sha=saved, save_after=None, problem="")
        if is_news and saved:
            audit.append(SYSTEM, "session.work_saved", session=session.id, commit=saved)


def accept_no_salvage(area_id: UUID, *, problem: str) -> None:
    """With no problem, there was nothing to save. With one, the area stays and is tried again."""
    changes = {"problem": one_line(redact(problem), 500)} if problem else {"save_after": None}
    _unsaved().filter(id=area_id).update(**changes)


def saved_work_of(session: Session) -> bytes:
    """As a patch for `git apply`, against the commit that the session started from."""
    area = session.work_area
    if not (area and area.saved_sha):
        pending = area and area.save_after and "Its work is not saved yet. Try again in a minute."
        said = (area and area.problem) or pending or "It left no work undelivered."
        raise Problem("no_saved_work", f"This session has no saved work. {said}")
    mirror, start = Mirror(session.repository), session.context.checkout["commit"]
    patch = mirror.patch(start, area.saved_sha, limit=MAX_PATCH_BYTES + 1)
    if len(patch) > MAX_PATCH_BYTES:
        advice = f"An operator can fetch refs/kept/{area.saved_sha} from the repository's mirror."
        raise Problem("too_large", f"The patch is over 64 MiB. {advice}")
    text = patch.decode(errors="surrogateescape")
    return Redactor(secret_values())(text).encode(errors="surrogateescape")
