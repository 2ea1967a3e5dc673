"""`repo.run`: the workflow's own command, on the head, in a fresh sandbox."""

import re
from dataclasses import replace

from apps.core.errors import Invalid
from apps.core.text import storable
from apps.projects.provisions import for_a_command
from apps.sessions.dispatch import dispatch_check
from apps.sessions.selectors import sessions_from
from apps.workflows.language.actions import Command
from apps.workflows.verbs.sessions import needs_a_session, outcome_of_check, place_for
from apps.workflows.visit import Result, Visit, handles

MAX_ENV_BYTES = 100_000
"""Linux takes at most 128 KiB for one variable."""


@handles("repo.run")
def run_command(visit: Visit, config: Command) -> Result | None:
    sessions = list(sessions_from(visit.step.id))
    if needs_a_session(sessions):
        _start(visit, config)
        return None
    if not (session := sessions[-1]).ended_at:
        return None
    return Result(
        outcome_of_check(session),
        re.sub("^The tests", "The command", session.reason),
        detail=session.output,
        output={
            "head_sha": session.context.checkout["commit"],
            "exit_code": session.exit_code,
            "session": str(session.id),
        },
    )


def _start(visit: Visit, config: Command) -> None:
    variables = {name: storable(value) for name, value in config.env.items()}
    if sum(len(value.encode()) for value in variables.values()) > MAX_ENV_BYTES:
        message = f"The values in `env` come to more than {MAX_ENV_BYTES:,} bytes."
        raise Invalid("too_long", f"{message} Hand the command less.")
    place = place_for(
        visit, commit=visit.run.tip, timeout_seconds=config.timeout_seconds, setup_must_pass=True
    )
    provisions = for_a_command(place.provisions, variables)
    dispatch_check(place=replace(place, provisions=provisions), command=config.command)
