"""`repo.test`: the environment's test command, on a commit, in a fresh sandbox."""

import re

from apps.core.errors import Invalid
from apps.core.text import one_line
from apps.sessions.dispatch import dispatch_check
from apps.sessions.models import State
from apps.sessions.selectors import sessions_from
from apps.workflows.language.actions import Check
from apps.workflows.verbs.sessions import needs_a_session, place_for
from apps.workflows.visit import Result, Visit, handles


@handles("repo.test")
def run_tests(visit: Visit, config: Check) -> Result | None:
    sessions = list(sessions_from(visit.step.id))
    # A branch beside this one may move the head while the tests run.
    commit = sessions[0].context.checkout["commit"] if sessions else config.commit or visit.run.tip
    if not (re.fullmatch("[0-9a-f]{40}", commit) and visit.mirror.has(commit)):
        raise Invalid("unknown_commit", f"{one_line(commit, 60)} is no commit of this run.")

    if needs_a_session(sessions):
        place = place_for(
            visit, commit=commit, timeout_seconds=config.timeout_seconds, setup_must_pass=True
        )
        dispatch_check(place=place, command=visit.run.test_command)
        return None
    if not (session := sessions[-1]).ended_at:
        return None
    return Result(
        "passed" if session.state == State.PASSED else "failed",
        session.reason,
        detail=session.output,
        output={"head_sha": commit, "exit_code": session.exit_code},
    )
