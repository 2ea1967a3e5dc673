"""`repo.drift`: what the change does to the import graph. It reports, and never judges."""

import logging

from apps.codeintel.drift import Drift, OverLimit
from apps.codeintel.index import index_at
from apps.codeintel.snapshots import Changed, Objects, Reader
from apps.core.text import one_line
from apps.repos.mirror import Mirror
from apps.runner.git import EXECUTABLE, ISOLATED
from apps.sessions.services import redact
from apps.workflows.language.actions import Compare
from apps.workflows.visit import Result, Visit, handles

MAX_CHANGED_FILES = 20_000
_INDEX = "imports.sqlite3"
"""In the mirror, beside `objects`, which is all of it that a sandbox sees."""
_FINDING_CHARACTERS = 600

logger = logging.getLogger(__name__)


@handles("repo.drift")
def report_drift(visit: Visit, config: Compare) -> Result:
    run = visit.run
    try:
        found = _drift_between(visit.mirror, run.base_sha, run.tip, config.timeout_seconds)
    except OverLimit as limit:
        found = Drift(incomplete=str(limit))
    except InterruptedError:
        raise
    except Exception:
        logger.exception("The drift of run %s could not be read", run.id)
        found = Drift(incomplete="it failed, and logs/worker.log says why")
    drift = Drift(
        cycles=list(map(_fit, found.cycles)),
        against_the_grain=list(map(_fit, found.against_the_grain)),
        incomplete=found.incomplete and _fit(found.incomplete),
    )
    return Result(
        "reported",
        detail="\n".join(drift.in_words()),
        output={"head_sha": run.tip, "drifted": drift.drifted, **vars(drift)},
    )


def _drift_between(mirror: Mirror, base: str, head: str, seconds: int) -> Drift:
    changes = mirror.changed_files(base, head, limit=MAX_CHANGED_FILES + 1)
    if len(changes) > MAX_CHANGED_FILES:
        raise OverLimit(f"the change has over {MAX_CHANGED_FILES:,} files")
    changed = [Changed(c.old_path, c.new_path, c.old_blob, c.new_blob) for c in changes]
    git = [EXECUTABLE, "-C", str(mirror.path)]
    with Objects(git, ISOLATED) as objects, index_at(mirror.path / _INDEX) as index:
        return Reader(index, seconds=seconds).drift_of_commits(objects, base, head, changed)


def _fit(finding: str) -> str:
    """A path is an agent's text."""
    return one_line(redact(finding), _FINDING_CHARACTERS)
