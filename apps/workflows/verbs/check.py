"""`repo.test`: the environment's tests, on a commit, each command in a fresh sandbox."""

import re
from collections.abc import Iterable
from typing import Any

from apps.core.errors import Invalid
from apps.core.text import digest, one_line
from apps.workflows.language.actions import Check
from apps.workflows.testgate.flags import Flags, flags_of
from apps.workflows.testgate.suites import select
from apps.workflows.testgate.trials import Bench, Trial
from apps.workflows.testgate.wording import why_it_failed
from apps.workflows.visit import Result, Visit, handles

MAX_NAMES = 100
_OUTPUT_CHARACTERS = 30_000
_WORST_FIRST = ("blocked", "failed", "passed")
_MOST_TELLING_FIRST = ("red", "unknown", "green", "untested")


@handles("repo.test")
def run_tests(visit: Visit, config: Check) -> Result:
    bench = Bench(visit, config)
    base, head = bench.commits
    if not (re.fullmatch("[0-9a-f]{40}", head) and visit.mirror.has(head)):
        raise Invalid("unknown_commit", f"{one_line(head, 60)} is no commit of this run.")
    selection = select(visit.run, base=base, head=head, scoped=config.scoped)
    trials = [bench.trial(suite, command) for suite, command in selection.commands.items()]

    worst = min(trials, key=lambda trial: _WORST_FIRST.index(trial.outcome))
    setbacks = [trial for trial in trials if trial.outcome != "passed"]
    _record(visit, trials, head)
    return Result(
        worst.outcome,
        " ".join(why_it_failed(trial, base=base) for trial in setbacks),
        detail=_printed_by(setbacks or trials),
        output={
            "head_sha": head,
            "exit_code": worst.last.exit_code,
            "session": str(worst.last.id),
            "suites_run": list(selection.commands),
            "suites_skipped": selection.skipped,
            **_about_failures(trials),
            **_about_tests(flags_of(visit.run, base=base, head=head)),
        },
    )


def _record(visit: Visit, trials: list[Trial], head: str) -> None:
    for trial in trials:
        about = {"step": visit.step.id, "suite": trial.suite, "head_sha": head}
        ran = {"session": trial.last.id, "command": digest(trial.last.command)}
        visit.record("tests.ended", **about, **ran, outcome=trial.outcome)
        if trial.flakes:
            failed, passed = (session.id for session in trial.tries)
            visit.record("tests.flaked", **about, failed=failed, passed=passed, scored=False)
        if trial.on_base and trial.base == "red":
            visit.record("tests.base_was_red", **about, session=trial.on_base.id)


def _printed_by(trials: list[Trial]) -> str:
    if len(trials) == 1:
        return trials[0].last.output
    share = _OUTPUT_CHARACTERS // len(trials)
    return "\n".join(f"== {trial.suite} ==\n{trial.last.output[-share:]}" for trial in trials)


def _about_failures(trials: list[Trial]) -> dict[str, Any]:
    return {
        "flaky": any(trial.flakes for trial in trials),
        "flakes": _few(trial.flakes for trial in trials),
        "failures": _few(trial.failures for trial in trials),
        "new_failures": _few(trial.new_failures or [] for trial in trials),
        "base": min((trial.base for trial in trials), key=_MOST_TELLING_FIRST.index),
    }


def _about_tests(flags: Flags) -> dict[str, Any]:
    return {
        "flagged": bool(flags),
        "deleted_tests": flags.deleted[:MAX_NAMES],
        "skipped_tests": flags.skipped[:MAX_NAMES],
        "edited_tests": flags.edited[:MAX_NAMES],
        "changed_configuration": flags.configuration[:MAX_NAMES],
    }


def _few(lists: Iterable[list[str]]) -> list[str]:
    return list(dict.fromkeys(name for names in lists for name in names))[:MAX_NAMES]
